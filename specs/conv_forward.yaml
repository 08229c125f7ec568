doc: |
  A grouped 1-D, 2-D or 3-D convolution, then an optional bias and activation.

  Cost: the direct sum of products. Winograd's, FFT and Strassen's algorithms need fewer multiplications, and
  round worse.

  Unlike PyTorch: the zeros of the padding are multiplied too, so an infinite weight gives NaN there.
params:
  stride: {type: ints, per: H, default: 1, min: 1, doc: step between windows}
  dilation: {type: ints, per: H, default: 1, min: 1, doc: step between the taps of a window}
  pad_left: {type: ints, per: H, default: 0, min: 0, doc: zeros before each spatial axis of x}
  pad_right: {type: ints, per: H, default: pad_left, min: 0, doc: zeros after each spatial axis of x}
  groups: {type: int, default: 1, min: 1, doc: number of independent groups of channels}
  activation: {type: choice, of: [identity, relu, leaky_relu, silu], default: identity, doc: applied after the bias}
  negative_slope: {type: float, default: 0.01, doc: slope of leaky_relu below zero}
dims:
  G: groups
  R: {rank: 1..3, min: 1}
  H: {rank: R}
  P: {rank: R, size: (H + pad_left + pad_right - dilation * (R - 1) - 1) // stride + 1}
inputs:
  x: {shape: N? (G C) H..., outside: 0}
  w: (G K) C R...
  bias: {shape: (G K), default: 0}
outputs:
  y: N? (G K) P...
layouts:
  channels_last: [x, w, y]
gradient: [x, w, bias]
compute: |
  def activate(v): return (
      (0 if v <= 0 else v) if activation == "relu" else
      (v if v > 0 else negative_slope * v) if activation == "leaky_relu" else
      v * sigmoid(v) if activation == "silu" else v)

  y[n, g, k, p] = activate(bias[g, k] + sum(
      x[n, g, c, p * stride + r * dilation - pad_left] * w[g, k, c, r] for c in C for r in R))
examples:
  # The windows start at -1, 1 and 3, so the first and last taps fall in the padding.
  - inputs: {x: [[[1, 2, 3, 4, 5]]], w: [[[1, 10, 100]]]}
    params: {stride: 2, pad_left: 1}
    outputs: {y: [[[210, 432, 54]]]}
  - inputs: {x: [[[1, 2, 3], [4, 5, 6]]], w: [[[1, -1]], [[1, 1]]], bias: [1, 10]}
    params: {dilation: 2, groups: 2, activation: relu}
    outputs: {y: [[[0], [20]]]}
