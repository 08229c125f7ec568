# Derived by opsmith from the spec of sum. Do not edit.
name: sum_grad
doc: Gradients of sum with respect to x.
backward_of: sum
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
  dx[o, a, i] = dy_once[o, i]
