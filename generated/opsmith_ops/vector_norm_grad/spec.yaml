# Derived by opsmith from the spec of vector_norm. Do not edit.
name: vector_norm_grad
doc: Gradients of vector_norm with respect to x.
backward_of: vector_norm
params:
  axis: {type: axis, of: x, default: -1, doc: 'the axis that is reduced, or a list of them; an empty list means all'}
  keepdim: {type: bool, default: false, doc: keep those axes with length 1}
  ord: {type: float, default: 2, doc: 'inf and -inf give the extreme magnitudes, and 0 counts what is not zero'}
dims:
  O: {rank: axis}
  A: {at: axis}
  U: {at: axis, rank: keepdim, size: 1}
inputs:
  x: O... A... I...
  dy: {shape: O... U... I..., default: 0}
outputs:
  dx: {shape: O... A... I..., dtype: like x}
require:
  - {that: A > 0 or 0 <= ord < inf, else: a norm of this order needs at least one element}
compute: |
  dy_once[o, i] = sum(dy[o, u, i] for u in U)
  y_sum[o, i] = sum(x[o, a, i] * x[o, a, i] if ord == 2 else abs(x[o, a, i]) if ord == 1 else
      x[o, a, i] != 0 if ord == 0 else abs(x[o, a, i]) ** ord for a in A)
  dy_sum[o, i] = ((dy_once[o, i] if ord == 0 or ord == 1 else 0 if y_sum[o, i] == 0 and ord > 0 else
      0 if 1 / ord == 0 else 1 / ord * dy_once[o, i]
      * y_sum[o, i] ** (1 / ord if 1 / ord < 0 else 1 / ord - 1) / (y_sum[o, i] if 1 / ord < 0 else 1))
      if ord != inf and ord != -inf else 0)
  y_min_at[o, i] = argmin(abs(x[o, a, i]) for a in A)
  dy_min[o, i] = dy_once[o, i] if ord != inf and ord == -inf else 0
  y_max_at[o, i] = argmax(abs(x[o, a, i]) for a in A)
  dy_max[o, i] = dy_once[o, i] if ord == inf else 0
  dx[o, a, i] = (((2 * dy_sum[o, i] * x[o, a, i] if ord == 2 else
      (0 if x[o, a, i] == 0 else dy_sum[o, i] * sign(x[o, a, i])) if ord == 1 else 0 if ord == 0 else
      0 if ord == 0 else 0 if x[o, a, i] == 0 else
      ord * sign(x[o, a, i]) * dy_sum[o, i] * abs(x[o, a, i]) ** (ord - 1)) if dy_sum[o, i] != 0 else 0)
      + (dy_min[o, i] * sign(x[o, a, i])
      if flat(a, A) == y_min_at[o, i] and dy_min[o, i] != 0 and x[o, a, i] != 0 else 0)
      + (dy_max[o, i] * sign(x[o, a, i])
      if flat(a, A) == y_max_at[o, i] and dy_max[o, i] != 0 and x[o, a, i] != 0 else 0))
