doc: |
  The k-th smallest value along an axis, and its position. NaN sorts last, and equal values keep their order.

  Unlike PyTorch: the position among equal values is that of a stable sort. PyTorch's is unspecified.
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is reduced}
  keepdim: {type: bool, default: false, doc: keep that axis with length 1}
  k: {type: int, min: 1, doc: counts from 1}
dims:
  O: {rank: axis}
  U: {rank: keepdim, size: 1}
inputs:
  x: O... A I...
outputs:
  values: O... U... I...
  indices: {shape: O... U... I..., dtype: int}
require:
  - {that: k <= A, else: k must be at most the length of the axis}
gradient: [x]
compute: |
  indices[o, u, i] = argsort(x[o, a, i] for a in A)[k - 1]
  values[o, u, i] = sort(x[o, a, i] for a in A)[k - 1]
examples:
  - inputs: {x: [[5, 1, 5, 9], [nan, 3, inf, 2]]}
    params: {k: 3}
    outputs: {values: [5, inf], indices: [2, 2]}
