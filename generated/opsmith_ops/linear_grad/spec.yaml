# Derived by opsmith from the spec of linear. Do not edit.
name: linear_grad
doc: 'Gradients of linear with respect to x, weight and bias.'
backward_of: linear
inputs:
  x: N... I
  weight: O I
  bias: {shape: O, default: 0}
  dy: {shape: N... O, default: 0}
outputs:
  dx: {shape: N... I, dtype: like x}
  dweight: {shape: O I, dtype: like weight}
  dbias: {shape: O, dtype: like bias}
layouts:
  transposed: [weight, dweight]
compute: |
  dx[n, i] = sum(dy[n, o] * weight[o, i] for o in O)
  dweight[o, i] = sum(dy[n, o] * x[n, i] for n in N)
  dbias[o] = sum(dy[n, o] for n in N)
