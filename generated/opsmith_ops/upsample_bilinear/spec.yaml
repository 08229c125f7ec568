doc: |
  Resizes images by bilinear interpolation. With one or three spatial axes it is linear or trilinear.

  Unlike PyTorch: it takes a size, and no scale factor.
params:
  size: {type: ints, per: H, min: 1, doc: spatial size of y}
  align_corners: {type: bool, default: false, doc: align the centres of the corner pixels instead of their edges}
dims:
  H: {rank: 1..3, min: 1}
  P: size
  T: {rank: H, size: 2}
inputs:
  x: N C H...
outputs:
  y: N C P...
layouts:
  channels_last: [x, y]
gradient: [x]
compute: |
  # Output p lies at source(p) / unit() in x. Whole numbers keep that exact at any size.
  def unit(): return max(P - 1, 1) if align_corners else 2 * P
  def source(p): return p * (H - 1) if align_corners else max((2 * p + 1) * H - P, 0)
  def share(p, t): return size(abs(source(p) % unit() - (1 - t) * unit())) * (1 / size(unit()))

  y[n, c, p] = sum(share(p, t) * x[n, c, min(source(p) // unit() + t, H - 1)] for t in T)
examples:
  - inputs: {x: [[[[0, 4], [8, 12]]]]}
    params: {size: [1, 4]}
    outputs: {y: [[[[4, 5, 7, 8]]]]}
  - inputs: {x: [[[[0, 4], [8, 12]]]]}
    params: {size: 3, align_corners: true}
    outputs: {y: [[[[0, 2, 4], [4, 6, 8], [8, 10, 12]]]]}
