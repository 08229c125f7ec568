# Derived by opsmith from the spec of kthvalue. Do not edit.
name: kthvalue_grad
doc: Gradients of kthvalue with respect to x.
backward_of: kthvalue
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is reduced}
  keepdim: {type: bool, default: false, doc: keep that axis with length 1}
  k: {type: int, min: 1, doc: counts from 1}
dims:
  O: {rank: axis}
  U: {rank: keepdim, size: 1}
inputs:
  x: {shape: O... A I..., outside: '0.0'}
  dvalues: {shape: O... U... I..., default: 0}
outputs:
  dx: {shape: O... A I..., dtype: like x}
require:
  - {that: k <= A, else: k must be at most the length of the axis}
compute: |
  ranks[o, i, a] = argsort((x[o, a2, i] for a2 in A), reverse=False)[a]
  dx[o, a, i] = sum(dvalues[o, u, i] for u in U if a == ranks[o, i, k - 1])
