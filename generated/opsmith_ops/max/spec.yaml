doc: The largest value along an axis, and where it first occurs. NaN wins over any number.
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is reduced}
  keepdim: {type: bool, default: false, doc: keep that axis with length 1}
dims:
  O: {rank: axis}
  A: {min: 1}
  U: {rank: keepdim, size: 1}
inputs:
  x: O... A I...
outputs:
  values: O... U... I...
  indices: {shape: O... U... I..., dtype: int}
gradient: [x]
compute: |
  values[o, u, i] = max(x[o, a, i] for a in A)
  indices[o, u, i] = argmax(x[o, a, i] for a in A)
examples:
  - inputs: {x: [[1, 7, 7, 1], [inf, -inf, nan, nan]]}
    outputs: {values: [7, nan], indices: [1, 2]}
