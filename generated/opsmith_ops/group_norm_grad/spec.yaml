# Derived by opsmith from the spec of group_norm. Do not edit.
name: group_norm_grad
doc: 'Gradients of group_norm with respect to x, weight and bias.'
backward_of: group_norm
params:
  groups: {type: int, min: 1, doc: number of independent groups of channels}
  eps: {type: float, default: 1e-05, min: 0, doc: added to the variance}
dims:
  G: groups
inputs:
  x: N (G K) S...
  weight: (G K)
  bias: (G K)
  dy: {shape: N (G K) S..., default: 0}
  dmean: {shape: N G, default: 0}
  drstd: {shape: N G, default: 0}
outputs:
  dx: {shape: N (G K) S..., dtype: like x}
  dweight: {shape: (G K), dtype: like weight}
  dbias: {shape: (G K), dtype: like bias}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, dy, dx]
compute: |
  mean[n, g] = mean(x[n, g, k, s] for k in K for s in S)
  var[n, g] = mean((x[n, g, k, s] - mean[n, g]) ** 2 for k in K for s in S)
  rstd[n, g] = rsqrt(var[n, g] + eps)
  drstd_total[n, g] = (drstd[n, g]
      + sum(dy[n, g, k, s] * weight[g, k] * (x[n, g, k, s] - mean[n, g]) for k in K for s in S))
  dvar[n, g] = -0.5 * drstd_total[n, g] * rstd[n, g] / (var[n, g] + eps)
  dmean_total[n, g] = dmean[n, g] - rstd[n, g] * sum(dy[n, g, k, s] * weight[g, k] for k in K for s in S)
  dx[n, g, k, s] = (dy[n, g, k, s] * weight[g, k] * rstd[n, g]
      + 2 / K / size(S) * dvar[n, g] * (x[n, g, k, s] - mean[n, g]) + 1 / K / size(S) * dmean_total[n, g])
  dweight[g, k] = sum(dy[n, g, k, s] * (x[n, g, k, s] - mean[n, g]) * rstd[n, g] for n in N for s in S)
  dbias[g, k] = sum(dy[n, g, k, s] for n in N for s in S)
