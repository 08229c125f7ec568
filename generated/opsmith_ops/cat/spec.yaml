doc: Joins two tensors along an axis.
params:
  axis: {type: axis, of: x, default: 0, doc: the one axis on which their lengths may differ}
dims:
  O: {rank: axis}
  C: A + B
inputs:
  x: O... A I...
  other: O... B I...
outputs:
  y: O... C I...
layouts:
  channels_last: [x, other, y]
gradient: [x, other]
compute: |
  y[o, c, i] = x[o, c, i] if c < A else other[o, c - A, i]
examples:
  - inputs: {x: [[1], [2]], other: [[3, 4], [5, 6]]}
    params: {axis: 1}
    outputs: {y: [[1, 3, 4], [2, 5, 6]]}
