# Derived by opsmith from the spec of max_pool. Do not edit.
name: max_pool_grad
doc: Gradients of max_pool with respect to x.
backward_of: max_pool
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
  P: {size: 'min(H + pad_left + pad_right - dilation * (R - 1) - 1 + ceil_mode * (stride - 1), H + pad_left - 1) // stride + 1', min: 1}
inputs:
  x: {shape: 'N? C H...', outside: '-inf'}
  dy: {shape: 'N? C P...', default: 0}
outputs:
  dx: {shape: 'N? C H...', dtype: like x}
require:
  - {that: 2 * pad_left <= R and 2 * pad_right <= R, else: padding must be at most half of kernel_size}
layouts:
  channels_last: [x, dy, dx]
compute: |
  y_at[n, c, p] = argmax(x[n, c, p * stride + r * dilation - pad_left] for r in R
      if 0 <= p * stride + r * dilation - pad_left and p * stride + r * dilation - pad_left < H)
  dx[n, c, h] = sum(dy[n, c, p] for p in P for r in R
      if h == p * stride + r * dilation - pad_left and 0 <= p * stride + r * dilation - pad_left
      and p * stride + r * dilation - pad_left < H and flat(r, R) == y_at[n, c, p])
