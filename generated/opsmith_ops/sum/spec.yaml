doc: The sum along an axis.
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is reduced}
  keepdim: {type: bool, default: false, doc: keep that axis with length 1}
dims:
  O: {rank: axis}
  U: {rank: keepdim, size: 1}
inputs:
  x: O... A I...
outputs:
  y: O... U... I...
gradient: [x]
compute: |
  y[o, u, i] = sum(x[o, a, i] for a in A)
examples:
  - inputs: {x: [[1, 2, 3], [10, 20, 30]]}
    params: {axis: 0, keepdim: true}
    outputs: {y: [[11, 22, 33]]}
