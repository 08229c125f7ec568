# Derived by opsmith from the spec of swiglu. Do not edit.
name: swiglu_grad
doc: Gradients of swiglu with respect to gate and x.
backward_of: swiglu
inputs:
  gate: S...
  x: S...
  dy: {shape: S..., default: 0}
outputs:
  dgate: {shape: S..., dtype: like gate}
  dx: {shape: S..., dtype: like x}
compute: |
  dgate[s] = dy[s] * sigmoid(gate[s]) * x[s] * (1 + gate[s] * (1 - sigmoid(gate[s])))
  dx[s] = dy[s] * sigmoid(gate[s]) * gate[s]
