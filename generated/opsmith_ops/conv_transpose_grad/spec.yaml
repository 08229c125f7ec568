# Derived by opsmith from the spec of conv_transpose. Do not edit.
name: conv_transpose_grad
doc: 'Gradients of conv_transpose with respect to x, w and bias.'
backward_of: conv_transpose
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
  x: 'N? (G C) H...'
  w: (G C) K R...
  bias: {shape: (G K), default: 0}
  dy: {shape: 'N? (G K) P...', default: 0}
outputs:
  dx: {shape: 'N? (G C) H...', dtype: like x}
  dw: {shape: (G C) K R..., dtype: like w}
  dbias: {shape: (G K), dtype: like bias}
require:
  - {that: 'output_padding < max(stride, dilation)', else: output_padding must be less than stride or dilation}
layouts:
  channels_last: [x, w, dy, dx, dw]
compute: |
  dx[n, g, c, h] = sum(dy[n, g, k, p] * w[g, c, k, r] for k in K for p in P for r in R
      if p == h * stride + r * dilation - pad_left)
  dw[g, c, k, r] = sum(dy[n, g, k, p] * x[n, g, c, h] for n in N for p in P for h in H
      if p == h * stride + r * dilation - pad_left)
  dbias[g, k] = sum(dy[n, g, k, p] for n in N for p in P)
