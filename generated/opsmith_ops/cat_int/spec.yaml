# Derived by opsmith from the spec of cat. Do not edit.
name: cat_int
doc: Joins tensors of integers.
params:
  axis: {type: axis, of: x, default: 0, doc: the one axis on which their lengths may differ}
dims:
  O: {rank: axis}
  C: A + B
inputs:
  x: {shape: O... A I..., dtype: [int64, int32, int16, int8, uint8], values: -1000..1000}
  other: {shape: O... B I..., dtype: [int64, int32, int16, int8, uint8], values: -1000..1000}
outputs:
  y: {shape: O... C I..., dtype: like x other}
layouts:
  channels_last: [x, other, y]
associative: true
compute: |
  y[o, c, i] = x[o, c, i] if c < A else other[o, c - A, i]
examples:
- inputs: {x: [16777217], other: [2, 3]}
  outputs: {y: [16777217, 2, 3]}
