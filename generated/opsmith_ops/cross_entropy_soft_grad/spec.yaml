# Derived by opsmith from the spec of cross_entropy_soft. Do not edit.
name: cross_entropy_soft_grad
doc: Gradients of cross_entropy_soft with respect to x and target.
backward_of: cross_entropy_soft
params:
  label_smoothing: {type: float, default: 0, min: 0, max: 1, doc: share of each target that is spread over all classes}
inputs:
  x: 'N? C S...'
  target: {shape: 'N? C S...', dtype: float, values: 0..1}
  weight: {shape: C, default: 1, values: 0..4, doc: of each class}
  dloss: {shape: 'N? S...', default: 0}
  dsum: {shape: '', default: 0}
  dmean: {shape: '', default: 0}
outputs:
  dx: {shape: 'N? C S...', dtype: like x}
  dtarget: {shape: 'N? C S...', dtype: like target}
layouts:
  channels_last: [x, target, dx, dtarget]
compute: |
  top[n, s] = max(x[n, c, s] for c in C)
  log_total_sum[n, s] = sum(exp(x[n, c, s] - top[n, s]) for c in C)
  log_total[n, s] = log(log_total_sum[n, s])
  dsum_total = dsum + 1 / (N * size(S)) * dmean
  dloss_total[n, s] = dloss[n, s] + dsum_total
  dlog_total[n, s] = (dloss_total[n, s]
      * sum(weight[c] * ((1 - label_smoothing) * target[n, c, s] + label_smoothing / C) for c in C))
  dlog_total_sum2[n, s] = dlog_total[n, s] / log_total_sum[n, s]
  dx[n, c, s] = (dlog_total_sum2[n, s] * exp(x[n, c, s] - top[n, s])
      - dloss_total[n, s] * weight[c] * ((1 - label_smoothing) * target[n, c, s] + label_smoothing / C))
  dtarget[n, c, s] = ((1 - label_smoothing) * dloss_total[n, s]
      * (top[n, s] - x[n, c, s] + log_total[n, s]) * weight[c])
