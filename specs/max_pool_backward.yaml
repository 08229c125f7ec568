doc: |
  Gradient of max_pool, from the indices that it saved.

  Cost: each element visits every window that holds it, where a scatter with atomics visits each window once.
params:
  size: {type: ints, per: H, min: 1, doc: spatial size of dx}
  kernel_size: {type: ints, per: H, min: 1, doc: size of a window}
  stride: {type: ints, per: H, default: kernel_size, min: 1, doc: step between windows}
  dilation: {type: ints, per: H, default: 1, min: 1, doc: step between the elements of a window}
  pad_left: {type: ints, per: H, default: 0, min: 0, doc: padding before each spatial axis}
  pad_right: {type: ints, per: H, default: pad_left, min: 0, doc: padding after each spatial axis}
  ceil_mode: {type: bool, default: false, doc: 'keep a last window that overhangs, unless it starts past x'}
dims:
  H: {rank: 1..3, size: size, min: 1}
  R: kernel_size
  P:
    size: min(H + pad_left + pad_right - dilation * (R - 1) - 1 + ceil_mode * (stride - 1), H + pad_left - 1) // stride + 1
    min: 1
require:
  - {that: 2 * pad_left <= R and 2 * pad_right <= R, else: padding must be at most half of kernel_size}
inputs:
  dy: N? C P...
  indices: {shape: N? C P..., dtype: int, values: 0..size(H), doc: one outside its own window is ignored}
outputs:
  dx: N? C H...
layouts:
  channels_last: [dy, indices, dx]
backward_of: {operator: max_pool, size: H}
compute: |
  dx[n, c, h] = sum(dy[n, c, p] for r in R for p in P
                    if h == p * stride + r * dilation - pad_left and indices[n, c, p] == flat(h, H))
examples:
  # The first two windows share their maximum.
  - inputs: {dy: [[[1, 10, 100]]], indices: [[[1, 1, 3]]]}
    params: {size: 4, kernel_size: 2, stride: 1}
    outputs: {dx: [[[0, 11, 0, 100]]]}
