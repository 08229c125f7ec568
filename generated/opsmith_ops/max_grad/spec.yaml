# Derived by opsmith from the spec of max. Do not edit.
name: max_grad
doc: Gradients of max with respect to x.
backward_of: max
params:
  axis: {type: axis, of: x, default: -1, doc: 'the axis that is reduced, or a list of them; an empty list means all'}
  keepdim: {type: bool, default: false, doc: keep those axes with length 1}
dims:
  O: {rank: axis}
  A: {at: axis, min: 1}
  U: {at: axis, rank: keepdim, size: 1}
inputs:
  x: O... A... I...
  dvalues: {shape: O... U... I..., default: 0}
outputs:
  dx: {shape: O... A... I..., dtype: like x}
compute: |
  dvalues_once[o, i] = sum(dvalues[o, u, i] for u in U)
  values_once_at[o, i] = argmax(x[o, a, i] for a in A)
  dx[o, a, i] = dvalues_once[o, i] if flat(a, A) == values_once_at[o, i] else 0
