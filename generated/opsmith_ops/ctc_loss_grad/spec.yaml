# Derived by opsmith from the spec of ctc_loss. Do not edit.
name: ctc_loss_grad
doc: Gradients of ctc_loss with respect to log_probs.
backward_of: ctc_loss
params:
  blank: {type: int, default: 0, min: 0, doc: the class that stands for no label}
dims:
  T: {min: 1}
  L: 2 * S + 1
  Len3: {size: '3'}
inputs:
  log_probs: {shape: T N C, values: '-4..0'}
  targets: {shape: N S, dtype: int, values: 0..C}
  input_lengths: {shape: N, dtype: int, default: 2 ** 62, values: 0..T + 2}
  target_lengths: {shape: N, dtype: int, default: 2 ** 62, values: 0..T // 2 + 1}
  dloss: {shape: N, default: 0}
outputs:
  dlog_probs: {shape: T N C, dtype: like log_probs}
require:
  - {that: blank < C, else: blank must be one of the classes}
compute: |
  end[n] = 2 * min(target_lengths[n], S)
  label[n, l] = targets[n, l // 2] if l % 2 == 1 and l < end[n] else blank
  longest[n, l] = 2 if l % 2 == 1 and l > 1 and label[n, l] != label[n, l - 2] else min(l, 1)
  for t in T:
      alpha_before[t, n, l] = alpha[t - 1, n, l] if t >= 1 else 0
      reached_max[t, n, l] = max(alpha_before[t, n, l - len3] if t > 0 else 0 if l - len3 == 0 else
          -inf for len3 in Len3 if len3 <= longest[n, l])
      reached_part[t, n, l] = 0 if isinf(reached_max[t, n, l]) else reached_max[t, n, l]
      reached_sum[t, n, l] = sum(exp((alpha_before[t, n, l - len3] if t > 0 else 0 if l - len3 == 0 else
          -inf) - reached_part[t, n, l]) for len3 in Len3 if len3 <= longest[n, l])
      reached[t, n, l] = ((0 if isinf(reached_max[t, n, l]) else reached_max[t, n, l])
          + log(reached_sum[t, n, l]))
      alpha[t, n, l] = (reached[t, n, l] + log_probs[t, n, label[n, l]] if t < input_lengths[n] else
          alpha_before[t, n, l] if t > 0 else 0 if l == 0 else -inf)
  loss_max[n] = max(alpha[T - 1, n, l] for l in L if end[n] - 1 <= l and l <= end[n])
  loss_part[n] = 0 if isinf(loss_max[n]) else loss_max[n]
  loss_sum[n] = sum(exp(alpha[T - 1, n, l] - loss_part[n]) for l in L if end[n] - 1 <= l and l <= end[n])
  dloss_sum[n] = -dloss[n] / loss_sum[n]
  for t in reversed(T):
      dalpha_later[t, n, l] = dalpha_before[t + 1, n, l] if t + 1 < T else 0
      dalpha[t, n, l] = (dalpha_later[t, n, l]
          + (dloss_sum[n] * exp(alpha[t, n, l] - loss_part[n])
          if t == T - 1 and end[n] - 1 <= l and l <= end[n] and dloss_sum[n] != 0 else 0))
      dreached[t, n, l] = dalpha[t, n, l] if t < input_lengths[n] else 0
      dreached_sum[t, n, l] = dreached[t, n, l] / reached_sum[t, n, l] if dreached[t, n, l] != 0 else 0
      dalpha_before_sum[t, n, l] = sum(dreached_sum[t, n, l2]
          * exp((alpha_before[t, n, l] if t > 0 else 0 if l2 - len3 == 0 else -inf) - reached_part[t, n, l2])
          for l2 in L for len3 in Len3
          if l == l2 - len3 and len3 <= longest[n, l2] and dreached_sum[t, n, l2] != 0)
      dalpha_before[t, n, l] = ((dalpha[t, n, l] if t >= input_lengths[n] and t > 0 else 0)
          + (dalpha_before_sum[t, n, l] if t > 0 else 0))
  dlog_probs_sum[t, n, c] = sum(dalpha[t, n, l] for l in L if c == label[n, l])
  dlog_probs[t, n, c] = dlog_probs_sum[t, n, c] if t < input_lengths[n] else 0
