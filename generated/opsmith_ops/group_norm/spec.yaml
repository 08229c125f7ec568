doc: Normalises each sample over groups of channels.
params:
  groups: {type: int, min: 1, doc: number of independent groups of channels}
  eps: {type: float, default: 1e-5, min: 0, doc: added to the variance}
dims:
  G: groups
inputs:
  x: N (G K) S...
  weight: (G K)
  bias: (G K)
outputs:
  y: N (G K) S...
  mean: {shape: N G, dtype: acc}
  rstd: {shape: N G, dtype: acc}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, y]
gradient: [x, weight, bias]
compute: |
  mean[n, g] = mean(x[n, g, k, s] for k in K for s in S)
  var[n, g] = mean((x[n, g, k, s] - mean[n, g]) ** 2 for k in K for s in S)
  rstd[n, g] = rsqrt(var[n, g] + eps)
  y[n, g, k, s] = (x[n, g, k, s] - mean[n, g]) * rstd[n, g] * weight[g, k] + bias[g, k]
examples:
  # Channels 0 and 1 have mean 2 and variance 1; channels 2 and 3 have mean 4 and variance 16.
  - inputs: {x: [[[1, 1], [3, 3], [8, 0], [0, 8]]], weight: [1, 2, 3, 4], bias: [10, 20, 30, 40]}
    params: {groups: 2, eps: 0}
    outputs: {y: [[[9, 9], [22, 22], [33, 27], [36, 44]]], mean: [[2, 4]], rstd: [[1, 0.25]]}
