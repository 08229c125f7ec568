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
