# Derived by opsmith from the spec of cumsum. Do not edit.
name: cumsum_int
doc: The running sum of integers, in int64.
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is summed along}
dims:
  O: {rank: axis}
inputs:
  x: {shape: O... A I..., dtype: [int64, int32, int16, int8, uint8], values: -1000..1000}
outputs:
  y: {shape: O... A I..., dtype: int}
layouts:
  channels_last: [x, y]
compute: |
  y[o, a, i] = sum(x[o, j, i] for j in A if j <= a)
examples:
- inputs: {x: [16777216, 1, -4]}
  outputs: {y: [16777216, 16777217, 16777213]}
