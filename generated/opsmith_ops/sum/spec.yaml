doc: The sum along some axes.
params:
  axis: {type: axis, of: x, default: -1, doc: 'the axis that is reduced, or a list of them; an empty list means all'}
  keepdim: {type: bool, default: false, doc: keep those axes with length 1}
dims:
  O: {rank: axis}
  A: {at: axis}
  U: {at: axis, rank: keepdim, size: 1}
inputs:
  x: O... A... I...
outputs:
  y: O... U... I...
gradient: [x]
compute: |
  y[o, u, i] = sum(x[o, a, i] for a in A)
examples:
  - inputs: {x: [[1, 2, 3], [10, 20, 30]]}
    params: {axis: 0, keepdim: true}
    outputs: {y: [[11, 22, 33]]}
  - inputs: {x: [[[1, 2], [3, 4]], [[10, 20], [30, 40]]]}
    params: {axis: [0, 2]}
    outputs: {y: [33, 77]}
overloads:
  int:
    doc: The sum of integers, in int64.
    inputs:
      x: {dtype: [int64, int32, int16, int8, uint8], values: -1000..1000}
    outputs:
      y: {dtype: int}
    examples:
      - inputs: {x: [16777216, 1, -4]}
        outputs: {y: 16777213}
