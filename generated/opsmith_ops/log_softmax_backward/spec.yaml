doc: Gradient of log_softmax, from its result.
params:
  axis: {type: axis, of: y, default: -1, doc: the axis whose probabilities sum to 1}
dims:
  O: {rank: axis}
inputs:
  dy: O... A I...
  y: {shape: O... A I..., values: [-8..0, -inf]}
outputs:
  dx: O... A I...
layouts:
  channels_last: [dy, y, dx]
backward_of: log_softmax
compute: |
  total[o, i] = sum(dy[o, a, i] for a in A)
  dx[o, a, i] = dy[o, a, i] - exp(y[o, a, i]) * total[o, i]
examples:
  # The probabilities are 1 and 0.
  - inputs: {dy: [4, 8], y: [0, -inf]}
    outputs: {dx: [-8, 8]}
