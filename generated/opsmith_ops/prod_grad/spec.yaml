# Derived by opsmith from the spec of prod. Do not edit.
name: prod_grad
doc: Gradients of prod with respect to x.
backward_of: prod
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
  y_once_zeros[o, i] = sum(int(x[o, a, i] == 0) for a in A)
  y_once_rest[o, i] = prod(x[o, a, i] if x[o, a, i] != 0 else 1 for a in A)
  dx[o, a, i] = (dy_once[o, i] * y_once_rest[o, i] / (x[o, a, i] if x[o, a, i] != 0 else 1)
      if y_once_zeros[o, i] == int(x[o, a, i] == 0) else 0)
