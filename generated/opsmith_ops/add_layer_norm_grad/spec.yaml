# Derived by opsmith from the spec of add_layer_norm. Do not edit.
name: add_layer_norm_grad
doc: 'Gradients of add_layer_norm with respect to x, residual, weight and bias.'
backward_of: add_layer_norm
params:
  axis: {type: axis, of: x, default: -1, doc: first axis that is normalised}
  eps: {type: float, default: 1e-05, min: 0, doc: added to the variance}
dims:
  O: {rank: axis}
  I: {rank: 1..6}
inputs:
  x: O... I...
  residual: O... I...
  weight: I...
  bias: I...
  dy: {shape: O... I..., default: 0}
  dsum: {shape: O... I..., default: 0}
  dmean: {shape: O..., default: 0}
  drstd: {shape: O..., default: 0}
outputs:
  dx: {shape: O... I..., dtype: like x}
  dresidual: {shape: O... I..., dtype: like residual}
  dweight: {shape: I..., dtype: like weight}
  dbias: {shape: I..., dtype: like bias}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, residual, dy, dsum, dx, dresidual]
compute: |
  sum[o, i] = x[o, i] + residual[o, i]
  mean[o] = mean(sum[o, i] for i in I)
  var[o] = mean((sum[o, i] - mean[o]) ** 2 for i in I)
  rstd[o] = rsqrt(var[o] + eps)
  drstd_total[o] = drstd[o] + sum(dy[o, i] * weight[i] * (sum[o, i] - mean[o]) for i in I)
  dvar[o] = -0.5 * drstd_total[o] * rstd[o] / (var[o] + eps)
  dmean_total[o] = dmean[o] - rstd[o] * sum(dy[o, i] * weight[i] for i in I)
  dsum_total[o, i] = (dsum[o, i] + dy[o, i] * weight[i] * rstd[o]
      + 2 / size(I) * dvar[o] * (sum[o, i] - mean[o]) + 1 / size(I) * dmean_total[o])
  dx[o, i] = dsum_total[o, i]
  dresidual[o, i] = dsum_total[o, i]
  dweight[i] = sum(dy[o, i] * (sum[o, i] - mean[o]) * rstd[o] for o in O)
  dbias[i] = sum(dy[o, i] for o in O)
