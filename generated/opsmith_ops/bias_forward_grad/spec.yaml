# Derived by opsmith from the spec of bias_forward. Do not edit.
name: bias_forward_grad
doc: Gradients of bias_forward with respect to x and bias.
backward_of: bias_forward
inputs:
  x: N C S...
  bias: C
  dy: {shape: N C S..., default: 0}
outputs:
  dx: {shape: N C S..., dtype: like x}
  dbias: {shape: C, dtype: like bias}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dx[n, c, s] = dy[n, c, s]
  dbias[c] = sum(dy[n, c, s] for n in N for s in S)
