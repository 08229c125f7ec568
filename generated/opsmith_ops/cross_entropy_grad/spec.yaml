# Derived by opsmith from the spec of cross_entropy. Do not edit.
name: cross_entropy_grad
doc: Gradients of cross_entropy with respect to x.
backward_of: cross_entropy
params:
  ignore_index: {type: int, default: -100, doc: a target that has no loss and no share in the mean}
  label_smoothing: {type: float, default: 0, min: 0, max: 1, doc: share of each target that is spread over all classes}
inputs:
  x: 'N? C S...'
  target: {shape: 'N? S...', dtype: int, values: [0..C, ignore_index]}
  weight: {shape: C, default: 1, values: 0..4, doc: of each class}
  dloss: {shape: 'N? S...', default: 0}
  dsum: {shape: '', default: 0}
  dmean: {shape: '', default: 0}
outputs:
  dx: {shape: 'N? C S...', dtype: like x}
layouts:
  channels_last: [x, dx]
compute: |
  top[n, s] = max(x[n, c, s] for c in C)
  log_total_sum[n, s] = sum(exp(x[n, c, s] - top[n, s]) for c in C)
  mean_sum = sum(weight[target[n, s]] for n in N for s in S if target[n, s] != ignore_index)
  dsum_total = dsum + (dmean / mean_sum if dmean != 0 else 0)
  dloss_total[n, s] = dloss[n, s] + dsum_total
  dspread[n, s] = label_smoothing / C * dloss_total[n, s] if target[n, s] != ignore_index else 0
  dlog_total_sum = sum(weight[c] for c in C)
  dlog_total[n, s] = (((1 - label_smoothing) * dloss_total[n, s] * weight[target[n, s]]
      if target[n, s] != ignore_index else 0)
      + (dspread[n, s] * dlog_total_sum if label_smoothing > 0 and dspread[n, s] != 0 else 0))
  dlog_total_sum2[n, s] = dlog_total[n, s] / log_total_sum[n, s] if dlog_total[n, s] != 0 else 0
  dx[n, c, s] = ((-(1 - label_smoothing) * dloss_total[n, s] * weight[target[n, s]]
      if c == target[n, s] and target[n, s] != ignore_index else 0)
      + (-dspread[n, s] * weight[c] if label_smoothing > 0 and dspread[n, s] != 0 else 0)
      + (dlog_total_sum2[n, s] * exp(x[n, c, s] - top[n, s]) if dlog_total_sum2[n, s] != 0 else 0))
