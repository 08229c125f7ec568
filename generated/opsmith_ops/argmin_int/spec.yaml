# Derived by opsmith from the spec of argmin. Do not edit.
name: argmin_int
doc: Where the smallest of some integers first occurs.
params:
  axis: {type: axis, of: x, default: -1, doc: 'the axis that is reduced, or a list of them; an empty list means all'}
  keepdim: {type: bool, default: false, doc: keep those axes with length 1}
dims:
  O: {rank: axis}
  A: {at: axis, min: 1}
  U: {at: axis, rank: keepdim, size: 1}
inputs:
  x: {shape: O... A... I..., dtype: [int64, int32, int16, int8, uint8], values: -1000..1000}
outputs:
  indices: {shape: O... U... I..., dtype: int, doc: row-major in the reduced axes}
compute: |
  indices[o, u, i] = argmin(x[o, a, i] for a in A)
examples:
- inputs: {x: [16777217, 16777216]}
  outputs: {indices: 1}
