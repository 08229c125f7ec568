# Derived by opsmith from the spec of mean. Do not edit.
name: mean_grad
doc: Gradients of mean with respect to x.
backward_of: mean
params:
  axis: {type: axis, of: x, default: -1, doc: 'the axis that is reduced, or a list of them; an empty list means all'}
  keepdim: {type: bool, default: false, doc: keep those axes with length 1}
dims:
  O: {rank: axis}
  A: {at: axis}
  U: {at: axis, rank: keepdim, size: 1}
inputs:
  x: O... A... I...
  dy: {shape: O... U... I..., default: 0}
outputs:
  dx: {shape: O... A... I..., dtype: like x}
compute: |
  dy_once[o, i] = sum(dy[o, u, i] for u in U)
  dx[o, a, i] = 1 / size(A) * dy_once[o, i]
