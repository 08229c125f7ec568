# Derived by opsmith from the spec of index_add. Do not edit.
name: index_add_grad
doc: Gradients of index_add with respect to x and source.
backward_of: index_add
params:
  axis: {type: axis, of: x, default: 0, doc: the axis that is indexed}
  alpha: {type: float, default: 1, doc: factor of source}
dims:
  O: {rank: axis}
inputs:
  x: O... A I...
  index: {shape: K, dtype: int, values: 0..A}
  source: O... K I...
  dy: {shape: O... A I..., default: 0}
outputs:
  dx: {shape: O... A I..., dtype: like x}
  dsource: {shape: O... K I..., dtype: like source}
compute: |
  dx[o, a, i] = dy[o, a, i]
  dsource[o, k, i] = sum(alpha * dy[o, a, i] for a in A if a == index[k])
