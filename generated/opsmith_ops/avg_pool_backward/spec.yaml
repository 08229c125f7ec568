doc: |
  Gradient of avg_pool.

  Cost: each window is walked in full. Where windows overlap much, a running sum or maximum would cost only
  the size of the input.
params:
  size: {type: ints, per: H, min: 1, doc: spatial size of dx}
  kernel_size: {type: ints, per: H, min: 1, doc: size of a window}
  stride: {type: ints, per: H, default: kernel_size, min: 1, doc: step between windows}
  pad_left: {type: ints, per: H, default: 0, min: 0, doc: padding before each spatial axis}
  pad_right: {type: ints, per: H, default: pad_left, min: 0, doc: padding after each spatial axis}
  ceil_mode: {type: bool, default: false, doc: 'keep a last window that overhangs, unless it starts past x'}
  count_include_pad: {type: bool, default: true, doc: the padding counts towards the divisor}
  divisor_override: {type: int, default: 0, min: 0, doc: the divisor of every window; 0 for none}
dims:
  H: {rank: 1..3, size: size, min: 1}
  R: kernel_size
  P:
    size: min(H + pad_left + pad_right - R + ceil_mode * (stride - 1), H + pad_left - 1) // stride + 1
    min: 1
require:
  - {that: 2 * pad_left <= R and 2 * pad_right <= R, else: padding must be at most half of kernel_size}
inputs:
  dy: N? C P...
outputs:
  dx: N? C H...
layouts:
  channels_last: [dy, dx]
backward_of: {operator: avg_pool, size: H}
compute: |
  def start(p): return p * stride - pad_left
  def divisor(p): return (
      divisor_override if divisor_override > 0 else
      size(min(start(p) + R, H + pad_right) - start(p)) if count_include_pad else
      size(min(start(p) + R, H) - max(start(p), 0)))

  dx[n, c, h] = sum(dy[n, c, p] / divisor(p) for r in R for p in P if h == start(p) + r)
examples:
  # The windows have 3, 3 and 2 elements, padding included.
  - inputs: {dy: [[[3, 30, 200]]]}
    params: {size: 4, kernel_size: 3, stride: 2, pad_left: 1, ceil_mode: true}
    outputs: {dx: [[[1, 11, 10, 110]]]}
