# Derived by opsmith from the spec of prod. Do not edit.
name: prod_int
doc: The product of integers, in int64.
params:
  axis: {type: axis, of: x, default: -1, doc: 'the axis that is reduced, or a list of them; an empty list means all'}
  keepdim: {type: bool, default: false, doc: keep those axes with length 1}
dims:
  O: {rank: axis}
  A: {at: axis}
  U: {at: axis, rank: keepdim, size: 1}
inputs:
  x: {shape: O... A... I..., dtype: [int64, int32, int16, int8, uint8], values: [-1, 1]}
outputs:
  y: {shape: O... U... I..., dtype: int}
compute: |
  y[o, u, i] = prod(x[o, a, i] for a in A)
examples:
- inputs: {x: [4097, 4097, -1]}
  outputs: {y: -16785409}
