# Derived by opsmith from the spec of add_rms_norm. Do not edit.
name: add_rms_norm_grad
doc: 'Gradients of add_rms_norm with respect to x, residual and weight.'
backward_of: add_rms_norm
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
  dy: {shape: O... I..., default: 0}
  dsum: {shape: O... I..., default: 0}
outputs:
  dx: {shape: O... I..., dtype: like x}
  dresidual: {shape: O... I..., dtype: like residual}
  dweight: {shape: I..., dtype: like weight}
affine: {scale: weight}
compute: |
  sum[o, i] = x[o, i] + residual[o, i]
  rms_norm_rstd_mean[o] = mean(sum[o, i] ** 2 for i in I)
  rms_norm_rstd[o] = rsqrt(rms_norm_rstd_mean[o] + eps)
  drms_norm_rstd[o] = sum(dy[o, i] * weight[i] * sum[o, i] for i in I)
  drms_norm_rstd_mean[o] = -0.5 * drms_norm_rstd[o] * rms_norm_rstd[o] / (rms_norm_rstd_mean[o] + eps)
  dsum_total[o, i] = (dsum[o, i] + dy[o, i] * weight[i] * rms_norm_rstd[o]
      + 2 / size(I) * drms_norm_rstd_mean[o] * sum[o, i])
  dx[o, i] = dsum_total[o, i]
  dresidual[o, i] = dsum_total[o, i]
  dweight[i] = sum(dy[o, i] * sum[o, i] * rms_norm_rstd[o] for o in O)
