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
      reached_max2[t, n, l] = max(alpha_before[t, n, l - len3] if t > 0 else 0 if l - len3 == 0 else
          -inf for len3 in Len3 if not isinf(reached_max[t, n, l]) and len3 <= longest[n, l])
      reached_max3[t, n, l, len3] = max(alpha_before[t, n, l - len32] if t > 0 else 0 if l - len32 == 0 else
          -inf for len32 in Len3 if len3 <= longest[n, l] and len32 <= longest[n, l])
      reached_max4[t, n, l, len3] = max(alpha_before[t, n, l - len32] if t > 0 else 0 if l - len32 == 0 else
          -inf for len32 in Len3 if len3 <= longest[n, l] and not isinf(reached_max3[t, n, l, len3])
          and len32 <= longest[n, l])
      reached_sum[t, n, l] = sum(exp((alpha_before[t, n, l - len3] if t > 0 else 0 if l - len3 == 0 else
          -inf) - (0 if isinf(reached_max3[t, n, l, len3]) else reached_max4[t, n, l, len3])) for len3 in Len3
          if len3 <= longest[n, l])
      reached[t, n, l] = ((0 if isinf(reached_max[t, n, l]) else reached_max2[t, n, l])
          + log(reached_sum[t, n, l]))
      alpha[t, n, l] = (reached[t, n, l] + log_probs[t, n, label[n, l]] if t < input_lengths[n] else
          alpha_before[t, n, l] if t > 0 else 0 if l == 0 else -inf)
  loss_max[n] = max(alpha[T - 1, n, l] for l in L if end[n] - 1 <= l and l <= end[n])
  loss_max3[n, l] = max(alpha[T - 1, n, l2] for l2 in L
      if end[n] - 1 <= l and l <= end[n] and end[n] - 1 <= l2 and l2 <= end[n])
  loss_max4[n, l] = max(alpha[T - 1, n, l2] for l2 in L
      if end[n] - 1 <= l and l <= end[n] and not isinf(loss_max3[n, l]) and end[n] - 1 <= l2
      and l2 <= end[n])
  loss_sum[n] = sum(exp(alpha[T - 1, n, l] - (0 if isinf(loss_max3[n, l]) else loss_max4[n, l]))
      for l in L if end[n] - 1 <= l and l <= end[n])
  dloss_sum[n] = -dloss[n] / loss_sum[n]
  loss_max4_at[n, l] = argmax(alpha[T - 1, n, l2] for l2 in L
      if end[n] - 1 <= l and l <= end[n] and not isinf(loss_max3[n, l]) and end[n] - 1 <= l2
      and l2 <= end[n])
  dloss_max4[n, l] = (-dloss_sum[n]
      * exp(alpha[T - 1, n, l] - (0 if isinf(loss_max3[n, l]) else loss_max4[n, l]))
      if end[n] - 1 <= l and l <= end[n] and dloss_sum[n] != 0 and not isinf(loss_max3[n, l]) else 0)
  dalpha_sum[n, l] = sum(dloss_max4[n, l2] for l2 in L
      if end[n] - 1 <= l2 and l2 <= end[n] and not isinf(loss_max3[n, l2]) and l == loss_max4_at[n, l2])
  loss_max2_at[n] = argmax(alpha[T - 1, n, l] for l in L
      if not isinf(loss_max[n]) and end[n] - 1 <= l and l <= end[n])
  dloss_max2[n] = 0 if isinf(loss_max[n]) else -dloss[n]
  reached_max4_at[t, n, l, len3] = argmax(alpha_before[t, n, l - len32] if t > 0 else
      0 if l - len32 == 0 else -inf for len32 in Len3
      if len3 <= longest[n, l] and not isinf(reached_max3[t, n, l, len3]) and len32 <= longest[n, l])
  reached_max2_at[t, n, l] = argmax(alpha_before[t, n, l - len3] if t > 0 else 0 if l - len3 == 0 else
      -inf for len3 in Len3 if not isinf(reached_max[t, n, l]) and len3 <= longest[n, l])
  for t in reversed(T):
      dalpha_later[t, n, l] = dalpha_before[t + 1, n, l] if t + 1 < T else 0
      dalpha[t, n, l] = (dalpha_later[t, n, l]
          + (dloss_sum[n] * exp(alpha[t, n, l] - (0 if isinf(loss_max3[n, l]) else loss_max4[n, l]))
          if t == T - 1 and end[n] - 1 <= l and l <= end[n] and dloss_sum[n] != 0 else 0)
          + (dalpha_sum[n, l] if t == T - 1 and end[n] - 1 <= l and l <= end[n] else 0)
          + (dloss_max2[n] if t == T - 1 and not isinf(loss_max[n]) and end[n] - 1 <= l and l <= end[n]
          and l == loss_max2_at[n] else 0))
      dreached[t, n, l] = dalpha[t, n, l] if t < input_lengths[n] else 0
      dreached_sum[t, n, l] = dreached[t, n, l] / reached_sum[t, n, l] if dreached[t, n, l] != 0 else 0
      dalpha_before_sum[t, n, l] = sum(dreached_sum[t, n, l2]
          * exp((alpha_before[t, n, l] if t > 0 else 0 if l2 - len3 == 0 else -inf)
          - (0 if isinf(reached_max3[t, n, l2, len3]) else reached_max4[t, n, l2, len3]))
          for l2 in L for len3 in Len3
          if l == l2 - len3 and len3 <= longest[n, l2] and dreached_sum[t, n, l2] != 0)
      dreached_max4[t, n, l, len3] = (-dreached_sum[t, n, l]
          * exp((alpha_before[t, n, l - len3] if t > 0 else 0 if l - len3 == 0 else -inf)
          - (0 if isinf(reached_max3[t, n, l, len3]) else reached_max4[t, n, l, len3]))
          if len3 <= longest[n, l] and dreached_sum[t, n, l] != 0
          and not isinf(reached_max3[t, n, l, len3]) else 0)
      dalpha_before_sum2[t, n, l] = sum(dreached_max4[t, n, l2, len3]
          for l2 in L for len3 in Len3 for len32 in Len3
          if l == l2 - len32 and len3 <= longest[n, l2] and not isinf(reached_max3[t, n, l2, len3])
          and len32 <= longest[n, l2] and len32 == reached_max4_at[t, n, l2, len3])
      dreached_max2[t, n, l] = 0 if isinf(reached_max[t, n, l]) else dreached[t, n, l]
      dalpha_before_sum3[t, n, l] = sum(dreached_max2[t, n, l2] for l2 in L for len3 in Len3
          if l == l2 - len3 and not isinf(reached_max[t, n, l2]) and len3 <= longest[n, l2]
          and len3 == reached_max2_at[t, n, l2])
      dalpha_before[t, n, l] = ((dalpha[t, n, l] if t >= input_lengths[n] and t > 0 else 0)
          + (dalpha_before_sum[t, n, l] if t > 0 else 0) + (dalpha_before_sum2[t, n, l] if t > 0 else 0)
          + (dalpha_before_sum3[t, n, l] if t > 0 else 0))
  dlog_probs_sum[t, n, c] = sum(dalpha[t, n, l] for l in L if c == label[n, l])
  dlog_probs[t, n, c] = dlog_probs_sum[t, n, c] if t < input_lengths[n] else 0
