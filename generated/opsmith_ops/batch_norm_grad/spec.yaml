# Derived by opsmith from the spec of batch_norm. Do not edit.
name: batch_norm_grad
doc: 'Gradients of batch_norm with respect to x, weight and bias.'
backward_of: batch_norm
params:
  momentum: {type: float, default: 0.1, doc: share of this batch in the running statistics}
  eps: {type: float, default: 1e-05, min: 0, doc: added to the variance}
inputs:
  x: N C S...
  running_mean: {shape: C, default: 0}
  running_var: {shape: C, default: 1, values: 0..4}
  weight: C
  bias: C
  dy: {shape: N C S..., default: 0}
  dmean: {shape: C, default: 0}
  drstd: {shape: C, default: 0}
  dnew_running_mean: {shape: C, default: 0}
  dnew_running_var: {shape: C, default: 0}
outputs:
  dx: {shape: N C S..., dtype: like x}
  dweight: {shape: C, dtype: like weight}
  dbias: {shape: C, dtype: like bias}
require:
  - {that: N * size(S) != 1, else: training needs more than one value for each channel}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dmean_sum[c] = sum(dy[n, c, s] for n in N for s in S)
  mean[c] = mean(x[n, c, s] for n in N for s in S)
  var[c] = mean((x[n, c, s] - mean[c]) ** 2 for n in N for s in S)
  rstd[c] = rsqrt(var[c] + eps)
  drstd_sum[c] = sum(dy[n, c, s] * (x[n, c, s] - mean[c]) for n in N for s in S)
  drstd_total[c] = drstd[c] + weight[c] * drstd_sum[c]
  dvar[c] = ((momentum * (N * size(S)) / (N * size(S) - 1) * dnew_running_var[c]
      if dnew_running_var[c] != 0 and N * size(S) > 0 else 0)
      - 0.5 * drstd_total[c] * rstd[c] / (var[c] + eps))
  dmean_total[c] = (dmean[c] + (momentum * dnew_running_mean[c]
      if dnew_running_mean[c] != 0 and N * size(S) > 0 else 0) - weight[c] * rstd[c] * dmean_sum[c])
  dx[n, c, s] = (dy[n, c, s] * weight[c] * rstd[c] + 2 / N / size(S) * dvar[c] * (x[n, c, s] - mean[c])
      + 1 / N / size(S) * dmean_total[c])
  dweight[c] = rstd[c] * drstd_sum[c] if drstd_sum[c] != 0 else 0
  dbias[c] = dmean_sum[c]
