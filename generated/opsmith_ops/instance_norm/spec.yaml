doc: |
  Normalises each channel of each sample by its own statistics.

  Unlike PyTorch: it keeps no running statistics.
params:
  eps: {type: float, default: 1e-5, min: 0, doc: added to the variance}
dims:
  S: {rank: 1..6}
inputs:
  x: N C S...
  weight: C
  bias: C
outputs:
  y: N C S...
  mean: {shape: N C, dtype: acc}
  rstd: {shape: N C, dtype: acc}
require:
  - {that: size(S) != 1, else: each channel needs more than one spatial element}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, y]
gradient: [x, weight, bias]
compute: |
  mean[n, c] = mean(x[n, c, s] for s in S)
  var[n, c] = mean((x[n, c, s] - mean[n, c]) ** 2 for s in S)
  rstd[n, c] = rsqrt(var[n, c] + eps)
  y[n, c, s] = (x[n, c, s] - mean[n, c]) * rstd[n, c] * weight[c] + bias[c]
examples:
  # The channels have means 2 and 4, and variances 1 and 16.
  - inputs: {x: [[[1, 3], [8, 0]]], weight: [2, 3], bias: [10, 20]}
    params: {eps: 0}
    outputs: {y: [[[8, 12], [23, 17]]], mean: [[2, 4]], rstd: [[1, 0.25]]}
