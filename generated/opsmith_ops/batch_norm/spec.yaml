doc: Normalises each channel by the statistics of the batch, as in training, and updates the running ones.
params:
  momentum: {type: float, default: 0.1, doc: share of this batch in the running statistics}
  eps: {type: float, default: 1e-5, min: 0, doc: added to the variance}
inputs:
  x: N C S...
  running_mean: {shape: C, default: 0}
  running_var: {shape: C, default: 1, values: 0..4}
  weight: C
  bias: C
outputs:
  y: N C S...
  mean: {shape: C, dtype: acc}
  rstd: {shape: C, dtype: acc}
  new_running_mean: {shape: C, dtype: like running_mean}
  new_running_var: {shape: C, dtype: like running_var, doc: moves towards the unbiased variance}
require:
  - {that: N * size(S) != 1, else: training needs more than one value for each channel}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, y]
gradient: [x, weight, bias]
compute: |
  def count(): return N * size(S)
  def update(old, new): return (1 - momentum) * old + momentum * new if count() > 0 else old

  mean[c] = mean(x[n, c, s] for n in N for s in S)
  var[c] = mean((x[n, c, s] - mean[c]) ** 2 for n in N for s in S)
  rstd[c] = rsqrt(var[c] + eps)
  y[n, c, s] = (x[n, c, s] - mean[c]) * rstd[c] * weight[c] + bias[c]
  new_running_mean[c] = update(running_mean[c], mean[c])
  new_running_var[c] = update(running_var[c], var[c] * (count() / (count() - 1)))
examples:
  # The channels have means 2 and 4, variances 1 and 16, and unbiased variances 2 and 32.
  - inputs: {x: [[1, 8], [3, 0]], running_mean: [10, 0], running_var: [2, 4], weight: [2, 3], bias: [10, 20]}
    params: {momentum: 0.25, eps: 0}
    outputs:
      y: [[8, 23], [12, 17]]
      mean: [2, 4]
      rstd: [1, 0.25]
      new_running_mean: [8, 1]
      new_running_var: [2, 11]
