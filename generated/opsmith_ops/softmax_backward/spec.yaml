doc: Gradient of softmax, from its result.
params:
  axis: {type: axis, of: y, default: -1, doc: the axis whose probabilities sum to 1}
dims:
  O: {rank: axis}
inputs:
  dy: O... A I...
  y: {shape: O... A I..., values: 0..1}
outputs:
  dx: O... A I...
layouts:
  channels_last: [dy, y, dx]
backward_of: softmax
compute: |
  along[o, i] = sum(dy[o, a, i] * y[o, a, i] for a in A)
  dx[o, a, i] = y[o, a, i] * (dy[o, a, i] - along[o, i])
examples:
  - inputs: {dy: [4, 8], y: [0.25, 0.75]}
    outputs: {dx: [-0.75, 0.75]}
