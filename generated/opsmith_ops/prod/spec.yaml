doc: The product along an axis.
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
  y[o, u, i] = prod(x[o, a, i] for a in A)
examples:
  - inputs: {x: [[2, -3, 4], [5, 0, 7]]}
    outputs: {y: [-24, 0]}
