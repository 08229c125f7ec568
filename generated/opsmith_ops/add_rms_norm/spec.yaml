doc: Adds a residual to x, and divides the sum by its root mean square over the axes from `axis` on.
params:
  axis: {type: axis, of: x, default: -1, doc: first axis that is normalised}
  eps: {type: float, default: 2 ** -23, min: 0, doc: added to the mean square}
dims:
  O: {rank: axis}
  I: {rank: 1..6}
inputs:
  x: O... I...
  residual: O... I...
  weight: I...
outputs:
  y: O... I...
  sum: {shape: O... I..., doc: the residual of the next layer}
affine: {scale: weight}
gradient: [x, residual, weight]
compute: |
  sum[o, i] = x[o, i] + residual[o, i]
  y[o, i] = rms_norm(sum, weight, axis=axis, eps=eps).y
examples:
  - inputs: {x: [[0, 3]], residual: [[1, 4]], weight: [10, 5]}
    params: {eps: 0}
    outputs: {y: [[2, 7]], sum: [[1, 7]]}
