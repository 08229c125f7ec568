doc: |
  The largest value in each 1-D, 2-D or 3-D window, and its position.

  Cost: each window is walked in full. Where windows overlap much, a running sum or maximum would cost only
  the size of the input.

  Unlike PyTorch: without a batch axis, a 2-D or 3-D call must give `kernel_size` one integer for each axis.
params:
  kernel_size: {type: ints, per: H, min: 1, doc: size of a window}
  stride: {type: ints, per: H, default: kernel_size, min: 1, doc: step between windows}
  dilation: {type: ints, per: H, default: 1, min: 1, doc: step between the elements of a window}
  pad_left: {type: ints, per: H, default: 0, min: 0, doc: padding before each spatial axis}
  pad_right: {type: ints, per: H, default: pad_left, min: 0, doc: padding after each spatial axis}
  ceil_mode: {type: bool, default: false, doc: 'keep a last window that overhangs, unless it starts past x'}
dims:
  H: {rank: 1..3, min: 1}
  R: kernel_size
  P:
    size: min(H + pad_left + pad_right - dilation * (R - 1) - 1 + ceil_mode * (stride - 1), H + pad_left - 1) // stride + 1
    min: 1
require:
  - {that: 2 * pad_left <= R and 2 * pad_right <= R, else: padding must be at most half of kernel_size}
inputs:
  x: {shape: N? C H..., outside: -inf}
outputs:
  y: N? C P...
  indices: {shape: N? C P..., dtype: int, doc: 'row-major in the channel: of the last NaN, else of the first maximum'}
layouts:
  channels_last: [x, y, indices]
gradient: [x]
compute: |
  def at(p, r): return p * stride + r * dilation - pad_left
  def inside(p, r): return 0 <= at(p, r) < H

  y[n, c, p] = max(x[n, c, at(p, r)] for r in R if inside(p, r))
  indices[n, c, p] = (
      max(flat(at(p, r), H) for r in R if isnan(x[n, c, at(p, r)])) if isnan(y[n, c, p]) else
      min(flat(at(p, r), H) for r in R if inside(p, r) and x[n, c, at(p, r)] == y[n, c, p]))
examples:
  # The last window has only the 4.
  - inputs: {x: [[[1, 5, 2, 2, 4]]]}
    params: {kernel_size: 2, ceil_mode: true}
    outputs: {y: [[[5, 2, 4]]], indices: [[[1, 2, 4]]]}
  - inputs: {x: [[[1, nan, nan, nan, -inf, -inf]]]}
    params: {kernel_size: 2}
    outputs: {y: [[[nan, nan, -inf]]], indices: [[[1, 3, 4]]]}
