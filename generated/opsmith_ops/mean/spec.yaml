doc: The mean along some axes.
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
  y[o, u, i] = mean(x[o, a, i] for a in A)
examples:
  - inputs: {x: [[1, 2, 6], [10, 20, 30]]}
    outputs: {y: [3, 20]}
