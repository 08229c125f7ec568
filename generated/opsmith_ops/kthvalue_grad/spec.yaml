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
  x: O... A I...
  dvalues: {shape: O... U... I..., default: 0}
outputs:
  dx: {shape: O... A I..., dtype: like x}
require:
  - {that: k <= A, else: k must be at most the length of the axis}
compute: |
  rank[o, a, i] = sum(int(not (x[o, a, i] < x[o, a2, i] or isnan(x[o, a2, i]) and not isnan(x[o, a, i]))
      if a2 < a else x[o, a2, i] < x[o, a, i] or isnan(x[o, a, i]) and not isnan(x[o, a2, i])) for a2 in A)
  indices[o, u, i] = argmax(int(rank[o, a, i] == k - 1) for a in A)
  dx[o, a, i] = sum(dvalues[o, u, i] for u in U if a == indices[o, u, i])
