doc: |
  Divides x by its root mean square over the axes from `axis` on.

  Unlike PyTorch: the default `eps` is float32's for float64 too.
params:
  axis: {type: axis, of: x, default: -1, doc: first axis that is normalised}
  eps: {type: float, default: 2 ** -23, min: 0, doc: added to the mean square}
dims:
  O: {rank: axis}
  I: {rank: 1..6}
inputs:
  x: O... I...
  weight: I...
outputs:
  y: O... I...
  rstd: {shape: O..., dtype: acc}
affine: {scale: weight}
layouts:
  channels_last: [x, y]
gradient: [x, weight]
compute: |
  rstd[o] = rsqrt(mean(x[o, i] ** 2 for i in I) + eps)
  y[o, i] = x[o, i] * rstd[o] * weight[i]
examples:
  # The rows have mean squares 25 and 4.
  - inputs: {x: [[1, 7], [-2, 2]], weight: [10, 5]}
    params: {eps: 0}
    outputs: {y: [[2, 7], [-10, 5]], rstd: [0.2, 0.5]}
