doc: Normalises x over its axes from `axis` on.
params:
  axis: {type: axis, of: x, default: -1, doc: first axis that is normalised}
  eps: {type: float, default: 1e-5, min: 0, doc: added to the variance}
dims:
  O: {rank: axis}
  I: {rank: 1..6}
inputs:
  x: O... I...
  weight: I...
  bias: I...
outputs:
  y: O... I...
  mean: {shape: O..., dtype: acc}
  rstd: {shape: O..., dtype: acc}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, y]
gradient: [x, weight, bias]
compute: |
  mean[o] = mean(x[o, i] for i in I)
  var[o] = mean((x[o, i] - mean[o]) ** 2 for i in I)
  rstd[o] = rsqrt(var[o] + eps)
  y[o, i] = (x[o, i] - mean[o]) * rstd[o] * weight[i] + bias[i]
examples:
  # The rows have means 2 and 4, and variances 1 and 16.
  - inputs: {x: [[1, 3], [8, 0]], weight: [2, 3], bias: [10, 20]}
    params: {eps: 0}
    outputs: {y: [[8, 23], [12, 17]], mean: [2, 4], rstd: [1, 0.25]}
  # The variance is 1.25, and 1.25 + eps is 2.
  - inputs: {x: [[1, 2], [3, 4]]}
    params: {axis: 0, eps: 0.75}
    outputs: {y: [[-1.060660, -0.353553], [0.353553, 1.060660]], mean: 2.5, rstd: 0.707107}
