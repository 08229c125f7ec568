doc: |
  The mean of each 1-D, 2-D or 3-D window.

  Cost: each window is walked in full. Where windows overlap much, a running sum or maximum would cost only
  the size of the input.

  Unlike PyTorch: without a batch axis, a 2-D or 3-D call must give `kernel_size` one integer for each axis.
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
  P:
    size: min(H + pad_left + pad_right - R + ceil_mode * (stride - 1), H + pad_left - 1) // stride + 1
    min: 1
require:
  - {that: 2 * pad_left <= R and 2 * pad_right <= R, else: padding must be at most half of kernel_size}
inputs:
  x: {shape: N? C H..., outside: 0}
outputs:
  y: N? C P...
layouts:
  channels_last: [x, y]
gradient: [x]
compute: |
  def start(p): return p * stride - pad_left
  def divisor(p): return (
      divisor_override if divisor_override > 0 else
      size(min(start(p) + R, H + pad_right) - start(p)) if count_include_pad else
      size(min(start(p) + R, H) - max(start(p), 0)))

  y[n, c, p] = sum(x[n, c, start(p) + r] for r in R) / divisor(p)
examples:
  # The windows are [pad, 3, 6], [6, 9, 12] and [12, pad]. What overhangs the padding never counts.
  - inputs: {x: [[[3, 6, 9, 12]]]}
    params: {kernel_size: 3, stride: 2, pad_left: 1, ceil_mode: true}
    outputs: {y: [[[3, 9, 6]]]}
  - inputs: {x: [[[3, 6, 9, 12]]]}
    params: {kernel_size: 3, stride: 2, pad_left: 1, ceil_mode: true, count_include_pad: false}
    outputs: {y: [[[4.5, 9, 12]]]}
