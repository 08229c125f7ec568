doc: |
  Samples images at the points of a grid, whose two coordinates run from -1 to 1 across the width and height.

  Unlike PyTorch: there are two spatial axes, no bicubic mode and no reflection.
params:
  mode: {type: choice, of: [bilinear, nearest], default: bilinear, doc: how the pixels around a point are mixed}
  padding_mode: {type: choice, of: [zeros, border], default: zeros, doc: what lies outside the image}
  align_corners: {type: bool, default: false, doc: put -1 and 1 at the centres of the corner pixels}
dims:
  H: {min: 1}
  W: {min: 1}
inputs:
  x: {shape: N C H W, outside: 0}
  grid: {shape: N P Q 2, values: -1.25..1.25}
outputs:
  y: N C P Q
layouts:
  channels_last: [x, y]
gradient: [x, grid]
compute: |
  def scaled(v, length): return (v + 1) / 2 * (length - 1) if align_corners else ((v + 1) * length - 1) / 2
  def padded(v, length): return clamp(v, 0, length - 1) if padding_mode == "border" else clamp(v, -2, length + 1)
  def place(v, length): return round(padded(v, length)) if mode == "nearest" else padded(v, length)
  def share(v, i): return v - floor(v) if i == 1 else 1 - (v - floor(v))

  row[n, p, q] = place(scaled(grid[n, p, q, 1], H), H)
  col[n, p, q] = place(scaled(grid[n, p, q, 0], W), W)
  y[n, c, p, q] = sum(
      share(row[n, p, q], i) * share(col[n, p, q], j)
      * x[n, c, int(floor(row[n, p, q])) + i, int(floor(col[n, p, q])) + j]
      for i in range(2) for j in range(2) if mode == "bilinear" or i + j == 0)
examples:
  - inputs: {x: [[[[0, 4], [8, 12]]]], grid: [[[[0, 0], [0.25, -0.25], [0.75, 0.25]]]]}
    outputs: {y: [[[[6, 5, 7.5]]]]}
