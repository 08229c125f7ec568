# Derived by opsmith from the spec of sort. Do not edit.
name: sort_grad
doc: Gradients of sort with respect to x.
backward_of: sort
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is sorted}
  descending: {type: bool, default: false, doc: put the largest first}
dims:
  O: {rank: axis}
inputs:
  x: {shape: O... A I..., outside: '0.0'}
  dvalues: {shape: O... A I..., default: 0}
outputs:
  dx: {shape: O... A I..., dtype: like x}
compute: |
  ranks[o, i, a] = argsort((x[o, a2, i] for a2 in A), reverse=descending)[a]
  dx[o, a, i] = sum(dvalues[o, a2, i] for a2 in A if a == ranks[o, i, a2])
