doc: The logarithm of softmax along an axis.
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
  log_total[o, i] = log(sum(exp(x[o, a, i] - top[o, i]) for a in A))
  y[o, a, i] = x[o, a, i] - top[o, i] - log_total[o, i]
examples:
  - inputs: {x: [[1000, 1000, -inf], [0, -200, -300]]}
    outputs: {y: [[-0.693147, -0.693147, -inf], [0.000000, -200, -300]]}
