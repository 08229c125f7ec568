# Derived by opsmith from the spec of instance_norm. Do not edit.
name: instance_norm_grad
doc: 'Gradients of instance_norm with respect to x, weight and bias.'
backward_of: instance_norm
params:
  eps: {type: float, default: 1e-05, min: 0, doc: added to the variance}
dims:
  S: {rank: 1..6}
inputs:
  x: N C S...
  weight: C
  bias: C
  dy: {shape: N C S..., default: 0}
  dmean: {shape: N C, default: 0}
  drstd: {shape: N C, default: 0}
outputs:
  dx: {shape: N C S..., dtype: like x}
  dweight: {shape: C, dtype: like weight}
  dbias: {shape: C, dtype: like bias}
require:
  - {that: size(S) != 1, else: each channel needs more than one spatial element}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dmean_sum[n, c] = sum(dy[n, c, s] for s in S)
  mean[n, c] = mean(x[n, c, s] for s in S)
  var[n, c] = mean((x[n, c, s] - mean[n, c]) ** 2 for s in S)
  rstd[n, c] = rsqrt(var[n, c] + eps)
  drstd_sum[n, c] = sum(dy[n, c, s] * (x[n, c, s] - mean[n, c]) for s in S)
  drstd_total[n, c] = drstd[n, c] + weight[c] * drstd_sum[n, c]
  dvar[n, c] = -0.5 * drstd_total[n, c] * rstd[n, c] / (var[n, c] + eps)
  dmean_total[n, c] = dmean[n, c] - weight[c] * rstd[n, c] * dmean_sum[n, c]
  dx[n, c, s] = (dy[n, c, s] * weight[c] * rstd[n, c]
      + 2 / size(S) * dvar[n, c] * (x[n, c, s] - mean[n, c]) + 1 / size(S) * dmean_total[n, c])
  dweight[c] = sum(rstd[n, c] * drstd_sum[n, c] if drstd_sum[n, c] != 0 else 0 for n in N)
  dbias[c] = sum(dmean_sum[n, c] for n in N)
