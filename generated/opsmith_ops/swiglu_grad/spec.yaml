# Derived by opsmith from the spec of swiglu. Do not edit.
name: swiglu_grad
doc: Gradients of swiglu with respect to x.
backward_of: swiglu
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is halved}
dims:
  O: {rank: axis}
  T: 2
inputs:
  x: {shape: O... (T A) I..., doc: the gate and then the values}
  dy: {shape: O... A I..., default: 0}
outputs:
  dx: {shape: O... (T A) I..., dtype: like x}
compute: |
  gate[o, a, i] = x[o, 0, a, i]
  dgate[o, a, i] = (dy[o, a, i] * x[o, 1, a, i] * sigmoid(gate[o, a, i])
      * (1 + gate[o, a, i] * (1 - sigmoid(gate[o, a, i]))))
  dx[o, t, a, i] = ((dy[o, a, i] * gate[o, a, i] * sigmoid(gate[o, a, i]) if t == 1 else 0)
      + (dgate[o, a, i] if t == 0 else 0))
