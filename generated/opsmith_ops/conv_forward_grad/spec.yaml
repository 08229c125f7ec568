# Derived by opsmith from the spec of conv_forward. Do not edit.
name: conv_forward_grad
doc: 'Gradients of conv_forward with respect to x, w and bias.'
backward_of: conv_forward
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
  x: {shape: 'N? (G C) H...', outside: 0}
  w: (G K) C R...
  bias: {shape: (G K), default: 0}
  dy: {shape: 'N? (G K) P...', default: 0}
outputs:
  dx: {shape: 'N? (G C) H...', dtype: like x}
  dw: {shape: (G K) C R..., dtype: like w}
  dbias: {shape: (G K), dtype: like bias}
layouts:
  channels_last: [x, w, dy, dx, dw]
compute: |
  y_part[n, g, k, p] = (bias[g, k]
      + sum(x[n, g, c, p * stride + r * dilation - pad_left] * w[g, k, c, r] for c in C for r in R))
  dy_part[n, g, k, p] = ((0 if y_part[n, g, k, p] <= 0 else dy[n, g, k, p]) if activation == "relu" else
      (dy[n, g, k, p] if y_part[n, g, k, p] > 0 else negative_slope * dy[n, g, k, p])
      if activation == "leaky_relu" else
      dy[n, g, k, p] * sigmoid(y_part[n, g, k, p])
      * (1 + y_part[n, g, k, p] * (1 - sigmoid(y_part[n, g, k, p]))) if activation == "silu" else
      dy[n, g, k, p])
  dx[n, g, c, h] = sum(dy_part[n, g, k, p] * w[g, k, c, r] for k in K for p in P for r in R
      if h == p * stride + r * dilation - pad_left)
  dw[g, k, c, r] = sum(dy_part[n, g, k, p] * x[n, g, c, p * stride + r * dilation - pad_left]
      for n in N for p in P)
  dbias[g, k] = sum(dy_part[n, g, k, p] for n in N for p in P)
