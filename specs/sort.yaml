doc: Sorts along an axis. NaN is the largest value, and equal values keep their order.
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is sorted}
  descending: {type: bool, default: false, doc: put the largest first}
dims:
  O: {rank: axis}
inputs:
  x: O... A I...
outputs:
  values: O... A I...
  indices: {shape: O... A I..., dtype: int}
gradient: [x]
compute: |
  indices[o, a, i] = argsort((x[o, j, i] for j in A), reverse=descending)[a]
  values[o, a, i] = sort((x[o, j, i] for j in A), reverse=descending)[a]
examples:
  - inputs: {x: [5, nan, 1, 5, -inf]}
    params: {descending: true}
    outputs: {values: [nan, 5, 5, 1, -inf], indices: [1, 0, 3, 2, 4]}
