# Derived by opsmith from the spec of gru. Do not edit.
name: gru_grad
doc: 'Gradients of gru with respect to x, weight_ih, weight_hh, bias_ih, bias_hh and h0.'
backward_of: gru
params:
  reverse: {type: bool, default: false, doc: run from the end of each sequence to its start}
dims:
  T: {min: 1}
  K: H
  G: 3
inputs:
  x: T N I
  weight_ih: (G H) I
  weight_hh: (G H) K
  bias_ih: {shape: (G H), default: 0}
  bias_hh: {shape: (G H), default: 0}
  h0: {shape: N H, default: 0, doc: the state before the first step}
  lengths: {shape: N, dtype: int, default: 2 ** 62, values: 0..T + 2, doc: of each sequence; y is zero past it}
  dy: {shape: T N H, default: 0}
  dh_n: {shape: N H, default: 0}
outputs:
  dx: {shape: T N I, dtype: like x}
  dweight_ih: {shape: (G H) I, dtype: like weight_ih}
  dweight_hh: {shape: (G H) K, dtype: like weight_hh}
  dbias_ih: {shape: (G H), dtype: like bias_ih}
  dbias_hh: {shape: (G H), dtype: like bias_hh}
  dh0: {shape: N H, dtype: like h0}
compute: |
  given[t, n, g, h] = bias_ih[g, h] + sum(x[t, n, i] * weight_ih[g, h, i] for i in I)
  for t in T:
      hidden_before[t, n, h] = hidden[t - 1, n, h] if t >= 1 else 0
      recalled_part[t, n, k] = hidden_before[t, n, k] if t > 0 else h0[n, k]
      recalled[t, n, g, h] = bias_hh[g, h] + sum(recalled_part[t, n, k] * weight_hh[g, h, k] for k in K)
      new[t, n, h] = tanh(given[t + int(reverse) * (T - 1 - 2 * t), n, 2, h]
          + sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 0, h] + recalled[t, n, 0, h])
          * recalled[t, n, 2, h])
      hidden_part[t, n, h] = hidden_before[t, n, h] if t > 0 else h0[n, h]
      hidden[t, n, h] = (sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 1, h] + recalled[t, n, 1, h])
          * hidden_part[t, n, h] + (1
          - sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 1, h] + recalled[t, n, 1, h])) * new[t, n, h]
          if t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else hidden_part[t, n, h])
  dhidden_sum[t, n, h] = sum(dy[t2, n, h] for t2 in T
      if t == t2 + int(reverse) * (T - 1 - 2 * t2) and t2 < lengths[n])
  for t in reversed(T):
      dhidden_later[t, n, h] = dhidden_before[t + 1, n, h] if t + 1 < T else 0
      dhidden[t, n, h] = dhidden_later[t, n, h] + (dh_n[n, h] if t == T - 1 else 0) + dhidden_sum[t, n, h]
      dnew[t, n, h] = (dhidden[t, n, h]
          * (1 - sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 1, h] + recalled[t, n, 1, h]))
          if dhidden[t, n, h] != 0 and t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else 0)
      drecalled[t, n, g, h] = ((dhidden[t, n, h]
          * sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 1, h] + recalled[t, n, g, h])
          * (1 - sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 1, h] + recalled[t, n, g, h]))
          * (hidden_part[t, n, h] - new[t, n, h])
          if g == 1 and dhidden[t, n, h] != 0 and t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else 0)
          + (dnew[t, n, h] * (1 - tanh(given[t + int(reverse) * (T - 1 - 2 * t), n, 2, h]
          + sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 0, h] + recalled[t, n, g, h])
          * recalled[t, n, 2, h]) ** 2)
          * sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 0, h] + recalled[t, n, g, h])
          * (1 - sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 0, h] + recalled[t, n, g, h]))
          * recalled[t, n, 2, h] if g == 0 and dnew[t, n, h] != 0 else 0)
          + (dnew[t, n, h] * (1 - tanh(given[t + int(reverse) * (T - 1 - 2 * t), n, 2, h]
          + sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 0, h] + recalled[t, n, 0, h])
          * recalled[t, n, g, h]) ** 2)
          * sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 0, h] + recalled[t, n, 0, h])
          if g == 2 and dnew[t, n, h] != 0 else 0))
      dhidden_part[t, n, h] = ((dhidden[t, n, h]
          * sigmoid(given[t + int(reverse) * (T - 1 - 2 * t), n, 1, h] + recalled[t, n, 1, h])
          if t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else dhidden[t, n, h])
          if dhidden[t, n, h] != 0 else 0)
      drecalled_part[t, n, k] = sum(drecalled[t, n, g, h] * weight_hh[g, h, k] for g in G for h in H)
      dhidden_before[t, n, h] = ((dhidden_part[t, n, h] if t > 0 else 0)
          + (drecalled_part[t, n, h] if t > 0 else 0))
  dgiven[t, n, g, h] = (sum(dhidden[t2, n, h] * sigmoid(given[t, n, g, h] + recalled[t2, n, 1, h])
      * (1 - sigmoid(given[t, n, g, h] + recalled[t2, n, 1, h])) * (hidden_part[t2, n, h] - new[t2, n, h])
      for t2 in T if t == t2 + int(reverse) * (T - 1 - 2 * t2) and g == 1 and dhidden[t2, n, h] != 0
      and t2 + int(reverse) * (T - 1 - 2 * t2) < lengths[n])
      + sum(dnew[t2, n, h] * (1 - tanh(given[t, n, g, h]
      + sigmoid(given[t2 + int(reverse) * (T - 1 - 2 * t2), n, 0, h] + recalled[t2, n, 0, h])
      * recalled[t2, n, 2, h]) ** 2) for t2 in T
      if t == t2 + int(reverse) * (T - 1 - 2 * t2) and g == 2 and dnew[t2, n, h] != 0)
      + sum(dnew[t2, n, h] * (1 - tanh(given[t2 + int(reverse) * (T - 1 - 2 * t2), n, 2, h]
      + sigmoid(given[t, n, g, h] + recalled[t2, n, 0, h]) * recalled[t2, n, 2, h]) ** 2)
      * sigmoid(given[t, n, g, h] + recalled[t2, n, 0, h])
      * (1 - sigmoid(given[t, n, g, h] + recalled[t2, n, 0, h])) * recalled[t2, n, 2, h] for t2 in T
      if t == t2 + int(reverse) * (T - 1 - 2 * t2) and g == 0 and dnew[t2, n, h] != 0))
  dx[t, n, i] = sum(dgiven[t, n, g, h] * weight_ih[g, h, i] for g in G for h in H)
  dweight_ih[g, h, i] = sum(dgiven[t, n, g, h] * x[t, n, i] for t in T for n in N)
  dweight_hh[g, h, k] = sum(drecalled[t, n, g, h] * recalled_part[t, n, k] for t in T for n in N)
  dbias_ih[g, h] = sum(dgiven[t, n, g, h] for t in T for n in N)
  dbias_hh[g, h] = sum(drecalled[t, n, g, h] for t in T for n in N)
  dh0_sum[n, h] = sum(dhidden_part[t, n, h] for t in T if t <= 0)
  dh0_sum2[n, h] = sum(drecalled_part[t, n, h] for t in T if t <= 0)
  dh0[n, h] = dh0_sum[n, h] + dh0_sum2[n, h]
