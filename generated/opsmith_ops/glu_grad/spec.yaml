# Derived by opsmith from the spec of glu. Do not edit.
name: glu_grad
doc: Gradients of glu with respect to x.
backward_of: glu
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is halved}
dims:
  O: {rank: axis}
  T: 2
inputs:
  x: O... (T A) I...
  dy: {shape: O... A I..., default: 0}
outputs:
  dx: {shape: O... (T A) I..., dtype: like x}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dx[o, t, a, i] = ((dy[o, a, i] * sigmoid(x[o, 1, a, i]) if t == 0 else 0)
      + (dy[o, a, i] * sigmoid(x[o, t, a, i]) * (1 - sigmoid(x[o, t, a, i])) * x[o, 0, a, i] if t == 1 else
      0))
