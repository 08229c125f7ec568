# Derived by opsmith from the spec of gather. Do not edit.
name: gather_grad
doc: Gradients of gather with respect to x.
backward_of: gather
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is indexed}
dims:
  O: {rank: axis}
inputs:
  x: O... A I...
  index: {shape: O... K I..., dtype: int, values: 0..A}
  dy: {shape: O... K I..., default: 0}
outputs:
  dx: {shape: O... A I..., dtype: like x}
compute: |
  dx[o, a, i] = sum(dy[o, k, i] for k in K if a == index[o, k, i])
