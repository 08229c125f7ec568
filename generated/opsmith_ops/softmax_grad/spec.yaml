# Derived by opsmith from the spec of softmax. Do not edit.
name: softmax_grad
doc: Gradients of softmax with respect to x.
backward_of: softmax
params:
  axis: {type: axis, of: x, default: -1, doc: the axis whose probabilities sum to 1}
dims:
  O: {rank: axis}
inputs:
  x: O... A I...
  dy: {shape: O... A I..., default: 0}
outputs:
  dx: {shape: O... A I..., dtype: like x}
layouts:
  channels_last: [x, dy, dx]
compute: |
  top[o, i] = max(x[o, a, i] for a in A)
  total[o, i] = sum(exp(x[o, a, i] - top[o, i]) for a in A)
  dtotal[o, i] = -sum(dy[o, a, i] * exp(x[o, a, i] - top[o, i]) for a in A) / total[o, i] / total[o, i]
  dx[o, a, i] = exp(x[o, a, i] - top[o, i]) * (dy[o, a, i] / total[o, i] + dtotal[o, i])
