doc: |
  Joins tensors along an axis. It takes any number of them, or a list.

  Cost: n tensors are joined in pairs, so each is copied about log2(n) times.

  Unlike PyTorch: a list of one tensor gives that tensor, and no copy.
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
associative: true
gradient: [x, other]
compute: |
  y[o, c, i] = x[o, c, i] if c < A else other[o, c - A, i]
examples:
  - inputs: {x: [[1], [2]], other: [[3, 4], [5, 6]]}
    params: {axis: 1}
    outputs: {y: [[1, 3, 4], [2, 5, 6]]}
overloads:
  int:
    doc: Joins tensors of integers.
    inputs:
      x: {dtype: [int64, int32, int16, int8, uint8], values: -1000..1000}
      other: {dtype: [int64, int32, int16, int8, uint8], values: -1000..1000}
    outputs:
      y: {dtype: like x other}
    examples:
      - inputs: {x: [16777217], other: [2, 3]}
        outputs: {y: [16777217, 2, 3]}
