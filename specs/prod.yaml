doc: The product along some axes.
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
  y[o, u, i] = prod(x[o, a, i] for a in A)
examples:
  - inputs: {x: [[2, -3, 4], [5, 0, 7]]}
    outputs: {y: [-24, 0]}
overloads:
  int:
    doc: The product of integers, in int64.
    inputs:
      x: {dtype: [int64, int32, int16, int8, uint8], values: [-1, 1]}
    outputs:
      y: {dtype: int}
    examples:
      - inputs: {x: [4097, 4097, -1]}
        outputs: {y: -16785409}
