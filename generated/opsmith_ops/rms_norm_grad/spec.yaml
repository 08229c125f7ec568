# Derived by opsmith from the spec of rms_norm. Do not edit.
name: rms_norm_grad
doc: Gradients of rms_norm with respect to x and weight.
backward_of: rms_norm
params:
  axis: {type: axis, of: x, default: -1, doc: first axis that is normalised}
  eps: {type: float, default: 2 ** -23, min: 0, doc: added to the mean square}
dims:
  O: {rank: axis}
  I: {rank: 1..6}
inputs:
  x: O... I...
  weight: I...
  dy: {shape: O... I..., default: 0}
  drstd: {shape: O..., default: 0}
outputs:
  dx: {shape: O... I..., dtype: like x}
  dweight: {shape: I..., dtype: like weight}
affine: {scale: weight}
layouts:
  channels_last: [x, dy, dx]
compute: |
  rstd_mean[o] = mean(x[o, i] ** 2 for i in I)
  rstd[o] = rsqrt(rstd_mean[o] + eps)
  drstd_total[o] = drstd[o] + sum(dy[o, i] * weight[i] * x[o, i] for i in I)
  drstd_mean[o] = -0.5 * drstd_total[o] * rstd[o] / (rstd_mean[o] + eps)
  dx[o, i] = dy[o, i] * weight[i] * rstd[o] + 2 / size(I) * drstd_mean[o] * x[o, i]
  dweight[i] = sum(dy[o, i] * x[o, i] * rstd[o] for o in O)
