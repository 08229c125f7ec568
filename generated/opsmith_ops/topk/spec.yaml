doc: |
  The k largest or smallest values along an axis, in order, and their positions. NaN is the largest.

  Unlike PyTorch: the position among equal values is that of a stable sort. PyTorch's is unspecified.
params:
  k: {type: int, min: 0, doc: how many}
  axis: {type: axis, of: x, default: -1, doc: the axis that is searched}
  largest: {type: bool, default: true, doc: else the smallest}
dims:
  O: {rank: axis}
  R: k
require:
  - {that: k <= A, else: k must be at most the length of the axis}
inputs:
  x: O... A I...
outputs:
  values: O... R I...
  indices: {shape: O... R I..., dtype: int}
gradient: [x]
compute: |
  indices[o, r, i] = argsort((x[o, a, i] for a in A), reverse=largest)[r]
  values[o, r, i] = sort((x[o, a, i] for a in A), reverse=largest)[r]
examples:
  - inputs: {x: [[5, 1, 5, 9], [nan, 3, inf, 2]]}
    params: {k: 2}
    outputs: {values: [[9, 5], [nan, inf]], indices: [[3, 0], [0, 2]]}
