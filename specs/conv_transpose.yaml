doc: |
  A grouped 1-D, 2-D or 3-D transposed convolution, with an optional bias.

  Cost: the direct sum of products. Winograd's, FFT and Strassen's algorithms need fewer multiplications, and
  round worse.
params:
  stride: {type: ints, per: H, default: 1, min: 1, doc: step between the windows in y}
  dilation: {type: ints, per: H, default: 1, min: 1, doc: step between the taps of a window}
  pad_left: {type: ints, per: H, default: 0, min: 0, doc: elements cut from the start of each spatial axis of y}
  pad_right: {type: ints, per: H, default: pad_left, min: 0, doc: elements cut from the end}
  output_padding: {type: ints, per: H, default: 0, min: 0, doc: elements added at the end}
  groups: {type: int, default: 1, min: 1, doc: number of independent groups of channels}
dims:
  G: groups
  R: {rank: 1..3, min: 1}
  H: {rank: R, min: 1}
  P: {rank: R, size: (H - 1) * stride + dilation * (R - 1) + 1 - pad_left - pad_right + output_padding}
inputs:
  x: N? (G C) H...
  w: (G C) K R...
  bias: {shape: (G K), default: 0}
outputs:
  y: N? (G K) P...
require:
  - {that: "output_padding < max(stride, dilation)", else: output_padding must be less than stride or dilation}
layouts:
  channels_last: [x, w, y]
gradient: [x, w, bias]
compute: |
  y[n, g, k, p] = bias[g, k] + sum(x[n, g, c, h] * w[g, c, k, r] for c in C for r in R for h in H
                                   if p == h * stride + r * dilation - pad_left)
examples:
  # The windows [1, 2, 3] and [10, 20, 30] overlap in one element.
  - inputs: {x: [[[1, 10]]], w: [[[1, 2, 3]]], bias: [100]}
    params: {stride: 2, output_padding: 1}
    outputs: {y: [[[101, 102, 113, 120, 130, 100]]]}
