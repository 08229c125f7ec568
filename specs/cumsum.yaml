doc: The running sum along an axis.
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is summed along}
dims:
  O: {rank: axis}
inputs:
  x: O... A I...
outputs:
  y: O... A I...
layouts:
  channels_last: [x, y]
gradient: [x]
compute: |
  y[o, a, i] = sum(x[o, j, i] for j in A if j <= a)
examples:
  - inputs: {x: [[1, 2, 3], [10, inf, 30]]}
    outputs: {y: [[1, 3, 6], [10, inf, inf]]}
overloads:
  int:
    doc: The running sum of integers, in int64.
    inputs:
      x: {dtype: [int64, int32, int16, int8, uint8], values: -1000..1000}
    outputs:
      y: {dtype: int}
    examples:
      - inputs: {x: [16777216, 1, -4]}
        outputs: {y: [16777216, 16777217, 16777213]}
