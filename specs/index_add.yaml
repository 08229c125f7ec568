doc: |
  Adds slices of source to the slices of x that `index` names. With `out=x`, only those are touched.

  Unlike PyTorch: an index that is out of range adds nothing.
params:
  axis: {type: axis, of: x, default: 0, doc: the axis that is indexed}
  alpha: {type: float, default: 1, doc: factor of source}
dims:
  O: {rank: axis}
inputs:
  x: O... A I...
  index: {shape: K, dtype: int, values: 0..A}
  source: O... K I...
outputs:
  y: O... A I...
gradient: [x, source]
compute: |
  y[o, a, i] = x[o, a, i] + sum(alpha * source[o, k, i] for k in K if a == index[k])
examples:
  - inputs: {x: [[1], [2], [3]], index: [2, 0, 2], source: [[10], [20], [30]]}
    params: {alpha: 2}
    outputs: {y: [[41], [2], [83]]}
