doc: |
  The k-th smallest value along an axis, and its position. NaN sorts last, and equal values keep their order.

  Cost: every pair along the axis is compared, A² for each row, where selection takes A.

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
  def less(v, w): return v < w or (isnan(w) and not isnan(v))
  def before(v, w, earlier): return not less(w, v) if earlier else less(v, w)

  rank[o, a, i] = sum(before(x[o, j, i], x[o, a, i], j < a) for j in A)
  indices[o, u, i] = argmax(rank[o, a, i] == k - 1 for a in A)
  values[o, u, i] = x[o, indices[o, u, i], i]
examples:
  - inputs: {x: [[5, 1, 5, 9], [nan, 3, inf, 2]]}
    params: {k: 3}
    outputs: {values: [5, inf], indices: [2, 2]}
