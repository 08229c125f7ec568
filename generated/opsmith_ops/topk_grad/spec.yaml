# Derived by opsmith from the spec of topk. Do not edit.
name: topk_grad
doc: Gradients of topk with respect to x.
backward_of: topk
params:
  k: {type: int, min: 0, doc: how many}
  axis: {type: axis, of: x, default: -1, doc: the axis that is searched}
  largest: {type: bool, default: true, doc: else the smallest}
dims:
  O: {rank: axis}
  R: k
inputs:
  x: {shape: O... A I..., outside: '0.0'}
  dvalues: {shape: O... R I..., default: 0}
outputs:
  dx: {shape: O... A I..., dtype: like x}
require:
  - {that: k <= A, else: k must be at most the length of the axis}
compute: |
  ranks[o, i, a] = argsort((x[o, a2, i] for a2 in A), reverse=largest)[a]
  dx[o, a, i] = sum(dvalues[o, r, i] for r in R if a == ranks[o, i, r])
