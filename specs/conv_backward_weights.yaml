doc: |
  Gradient of a grouped 1-D, 2-D or 3-D convolution with respect to its weights.

  Cost: the direct sum of products. Winograd's, FFT and Strassen's algorithms need fewer multiplications, and
  round worse.
backward_of: {operator: conv_forward, size: R}
params:
  size: {type: ints, per: R, min: 1, doc: spatial size of dw}
  stride: {type: ints, per: H, default: 1, min: 1, doc: step between windows}
  dilation: {type: ints, per: H, default: 1, min: 1, doc: step between the taps of a window}
  pad_left: {type: ints, per: H, default: 0, min: 0, doc: zeros before each spatial axis of x}
  pad_right: {type: ints, per: H, default: pad_left, min: 0, doc: zeros after each spatial axis of x}
  groups: {type: int, default: 1, min: 1, doc: number of independent groups of channels}
dims:
  G: groups
  H: {rank: 1..3}
  R: {rank: H, size: size}
  P: {rank: H, size: (H + pad_left + pad_right - dilation * (R - 1) - 1) // stride + 1}
inputs:
  dy: N? (G K) P...
  x: {shape: N? (G C) H..., outside: 0}
outputs:
  dw: (G K) C R...
layouts:
  channels_last: [dy, x, dw]
compute: |
  dw[g, k, c, r] = sum(dy[n, g, k, p] * x[n, g, c, p * stride + r * dilation - pad_left]
                       for n in N for p in P)
examples:
  # The windows are [0, 1, 2], [2, 3, 4] and [4, 5, 0].
  - inputs: {dy: [[[1, 10, 100]]], x: [[[1, 2, 3, 4, 5]]]}
    params: {size: 3, stride: 2, pad_left: 1}
    outputs: {dw: [[[420, 531, 42]]]}
