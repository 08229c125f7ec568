doc: Turns x into probabilities along an axis.
params:
  axis: {type: axis, of: x, default: -1, doc: the axis whose probabilities sum to 1}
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
  top[o, i] = max(x[o, a, i] for a in A)
  total[o, i] = sum(exp(x[o, a, i] - top[o, i]) for a in A)
  y[o, a, i] = exp(x[o, a, i] - top[o, i]) / total[o, i]
examples:
  # e / (1 + e) is 0.731059. A row with nothing above -inf has no probabilities.
  - inputs: {x: [[1000, 1001, -inf], [-inf, -inf, -inf]]}
    outputs: {y: [[0.268941, 0.731059, 0], [nan, nan, nan]]}
