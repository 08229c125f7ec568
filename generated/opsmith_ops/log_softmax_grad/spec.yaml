# Derived by opsmith from the spec of log_softmax. Do not edit.
name: log_softmax_grad
doc: Gradients of log_softmax with respect to x.
backward_of: log_softmax
params:
  axis: {type: axis, of: x, default: -1, doc: the axis whose probabilities sum to 1}
dims:
  O: {rank: axis}
inputs:
  x: O... A I...
  dy: {shape: O... A I..., default: 0}
outputs:
  dx: {shape: O... A I..., dtype: like x}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dlog_total_sum[o, i] = sum(dy[o, a, i] for a in A)
  top[o, i] = max(x[o, a, i] for a in A)
  log_total_sum[o, i] = sum(exp(x[o, a, i] - top[o, i]) for a in A)
  dlog_total_sum2[o, i] = -dlog_total_sum[o, i] / log_total_sum[o, i]
  dx[o, a, i] = dy[o, a, i] + dlog_total_sum2[o, i] * exp(x[o, a, i] - top[o, i])
