doc: |
  Picks elements along an axis.

  Unlike PyTorch: on the other axes, `index` must be as long as x.
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is indexed}
dims:
  O: {rank: axis}
inputs:
  x: O... A I...
  index: {shape: O... K I..., dtype: int, values: 0..A}
outputs:
  y: O... K I...
gradient: [x]
compute: |
  y[o, k, i] = x[o, index[o, k, i], i]
examples:
  - inputs: {x: [[1, 2], [3, 4]], index: [[1, 1, 0], [0, 1, 0]]}
    outputs: {y: [[2, 2, 1], [3, 4, 3]]}
