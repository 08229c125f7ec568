doc: Where the largest value along some axes first occurs. NaN wins over any number.
params:
  axis: {type: axis, of: x, default: -1, doc: 'the axis that is reduced, or a list of them; an empty list means all'}
  keepdim: {type: bool, default: false, doc: keep those axes with length 1}
dims:
  O: {rank: axis}
  A: {at: axis, min: 1}
  U: {at: axis, rank: keepdim, size: 1}
inputs:
  x: O... A... I...
outputs:
  indices: {shape: O... U... I..., dtype: int, doc: row-major in the reduced axes}
compute: |
  indices[o, u, i] = argmax(x[o, a, i] for a in A)
examples:
  - inputs: {x: [[1, 7, 7, 1], [inf, -inf, nan, nan]]}
    outputs: {indices: [1, 2]}
overloads:
  int:
    doc: Where the largest of some integers first occurs.
    inputs:
      x: {dtype: [int64, int32, int16, int8, uint8], values: -1000..1000}
    examples:
      - inputs: {x: [16777216, 16777217, 3]}
        outputs: {indices: 1}
