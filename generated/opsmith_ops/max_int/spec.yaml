# Derived by opsmith from the spec of max. Do not edit.
name: max_int
doc: The largest of some integers, and where it first occurs.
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
  values: {shape: O... U... I..., dtype: like x}
  indices: {shape: O... U... I..., dtype: int, doc: row-major in the reduced axes}
compute: |
  values[o, u, i] = max(x[o, a, i] for a in A)
  indices[o, u, i] = argmax(x[o, a, i] for a in A)
examples:
- inputs: {x: [16777216, 16777217, 3]}
  outputs: {values: 16777217, indices: 1}
