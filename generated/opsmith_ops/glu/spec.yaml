doc: Splits x in two along an axis, and gates the first half by the sigmoid of the second.
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is halved}
dims:
  O: {rank: axis}
  T: 2
inputs:
  x: O... (T A) I...
outputs:
  y: O... A I...
layouts:
  channels_last: [x, y]
gradient: [x]
compute: |
  y[o, a, i] = x[o, 0, a, i] * sigmoid(x[o, 1, a, i])
examples:
  - inputs: {x: [[4, 5, 6, 0, inf, -inf]]}
    outputs: {y: [[2, 5, 0]]}
