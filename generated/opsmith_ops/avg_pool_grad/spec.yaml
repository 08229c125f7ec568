# Derived by opsmith from the spec of avg_pool. Do not edit.
name: avg_pool_grad
doc: Gradients of avg_pool with respect to x.
backward_of: avg_pool
params:
  kernel_size: {type: ints, per: H, min: 1, doc: size of a window}
  stride: {type: ints, per: H, default: kernel_size, min: 1, doc: step between windows}
  pad_left: {type: ints, per: H, default: 0, min: 0, doc: padding before each spatial axis}
  pad_right: {type: ints, per: H, default: pad_left, min: 0, doc: padding after each spatial axis}
  ceil_mode: {type: bool, default: false, doc: 'keep a last window that overhangs, unless it starts past x'}
  count_include_pad: {type: bool, default: true, doc: the padding counts towards the divisor}
  divisor_override: {type: int, default: 0, min: 0, doc: the divisor of every window; 0 for none}
dims:
  H: {rank: 1..3, min: 1}
  R: kernel_size
  P: {size: 'min(H + pad_left + pad_right - R + ceil_mode * (stride - 1), H + pad_left - 1) // stride + 1', min: 1}
inputs:
  x: {shape: 'N? C H...', outside: 0}
  dy: {shape: 'N? C P...', default: 0}
outputs:
  dx: {shape: 'N? C H...', dtype: like x}
require:
  - {that: 2 * pad_left <= R and 2 * pad_right <= R, else: padding must be at most half of kernel_size}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dy_sum[n, c, p] = (dy[n, c, p]
      / (divisor_override if divisor_override > 0 else
      size(min(p * stride - pad_left + R, H + pad_right) - (p * stride - pad_left))
      if count_include_pad else size(min(p * stride - pad_left + R, H) - max(p * stride - pad_left, 0))))
  dx[n, c, h] = sum(dy_sum[n, c, p] for p in P for r in R if h == p * stride - pad_left + r)
