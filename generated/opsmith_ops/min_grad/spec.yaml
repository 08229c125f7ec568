# Derived by opsmith from the spec of min. Do not edit.
name: min_grad
doc: Gradients of min with respect to x.
backward_of: min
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
  values_once_at[o, i] = argmin(x[o, a, i] for a in A)
  dx[o, a, i] = dvalues_once[o, i] if flat(a, A) == values_once_at[o, i] else 0
