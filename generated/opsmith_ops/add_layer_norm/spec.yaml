doc: Adds a residual to x, and normalises the sum over its axes from `axis` on.
params:
  axis: {type: axis, of: x, default: -1, doc: first axis that is normalised}
  eps: {type: float, default: 1e-5, min: 0, doc: added to the variance}
dims:
  O: {rank: axis}
  I: {rank: 1..6}
inputs:
  x: O... I...
  residual: O... I...
  weight: I...
  bias: I...
outputs:
  y: O... I...
  sum: {shape: O... I..., doc: the residual of the next layer}
  mean: {shape: O..., dtype: acc}
  rstd: {shape: O..., dtype: acc}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, residual, y, sum]
gradient: [x, residual, weight, bias]
compute: |
  sum[o, i] = x[o, i] + residual[o, i]
  mean[o] = mean(sum[o, i] for i in I)
  var[o] = mean((sum[o, i] - mean[o]) ** 2 for i in I)
  rstd[o] = rsqrt(var[o] + eps)
  y[o, i] = (sum[o, i] - mean[o]) * rstd[o] * weight[i] + bias[i]
examples:
  - inputs: {x: [[5, 1]], residual: [[3, -1]], weight: [2, 3], bias: [10, 20]}
    params: {eps: 0}
    outputs: {y: [[12, 17]], sum: [[8, 0]], mean: [4], rstd: [0.25]}
