# Derived by opsmith from the spec of rnn. Do not edit.
name: rnn_grad
doc: 'Gradients of rnn with respect to x, weight_ih, weight_hh, bias_ih, bias_hh and h0.'
backward_of: rnn
params:
  nonlinearity: {type: choice, of: [tanh, relu], default: tanh, doc: applied at each step}
  reverse: {type: bool, default: false, doc: run from the end of each sequence to its start}
dims:
  T: {min: 1}
  K: H
inputs:
  x: T N I
  weight_ih: H I
  weight_hh: H K
  bias_ih: {shape: H, default: 0}
  bias_hh: {shape: H, default: 0}
  h0: {shape: N H, default: 0, doc: the state before the first step}
  lengths: {shape: N, dtype: int, default: 2 ** 62, values: 0..T + 2, doc: of each sequence; y is zero past it}
  dy: {shape: T N H, default: 0}
  dh_n: {shape: N H, default: 0}
outputs:
  dx: {shape: T N I, dtype: like x}
  dweight_ih: {shape: H I, dtype: like weight_ih}
  dweight_hh: {shape: H K, dtype: like weight_hh}
  dbias_ih: {shape: H, dtype: like bias_ih}
  dbias_hh: {shape: H, dtype: like bias_hh}
  dh0: {shape: N H, dtype: like h0}
compute: |
  given_part[h] = bias_ih[h] + bias_hh[h]
  given_sum[t, n, h] = sum(x[t, n, i] * weight_ih[h, i] for i in I)
  given[t, n, h] = given_part[h] + given_sum[t, n, h]
  for t in T:
      hidden_before[t, n, h] = hidden[t - 1, n, h] if t >= 1 else 0
      total_part[t, n, k] = hidden_before[t, n, k] if t > 0 else h0[n, k]
      total[t, n, h] = (given[t + int(reverse) * (T - 1 - 2 * t), n, h]
          + sum(total_part[t, n, k] * weight_hh[h, k] for k in K))
      hidden[t, n, h] = ((tanh(total[t, n, h]) if nonlinearity == "tanh" else relu(total[t, n, h]))
          if t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else hidden_before[t, n, h] if t > 0 else h0[n, h])
  dhidden_sum[t, n, h] = sum(dy[t2, n, h] for t2 in T
      if t == t2 + int(reverse) * (T - 1 - 2 * t2) and t2 < lengths[n])
  for t in reversed(T):
      dhidden_later[t, n, h] = dhidden_before[t + 1, n, h] if t + 1 < T else 0
      dhidden[t, n, h] = dhidden_later[t, n, h] + (dh_n[n, h] if t == T - 1 else 0) + dhidden_sum[t, n, h]
      dtotal[t, n, h] = ((dhidden[t, n, h] * (1 - tanh(total[t, n, h]) ** 2) if nonlinearity == "tanh" else
          0 if total[t, n, h] <= 0 else dhidden[t, n, h])
          if dhidden[t, n, h] != 0 and t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else 0)
      dtotal_part[t, n, k] = sum(dtotal[t, n, h] * weight_hh[h, k] for h in H)
      dhidden_before[t, n, h] = ((dhidden[t, n, h]
          if t + int(reverse) * (T - 1 - 2 * t) >= lengths[n] and t > 0 else 0)
          + (dtotal_part[t, n, h] if t > 0 else 0))
  dgiven[t, n, h] = sum(dtotal[t2, n, h] for t2 in T if t == t2 + int(reverse) * (T - 1 - 2 * t2))
  dx[t, n, i] = sum(dgiven[t, n, h] * weight_ih[h, i] for h in H)
  dweight_ih[h, i] = sum(dgiven[t, n, h] * x[t, n, i] for t in T for n in N)
  dweight_hh[h, k] = sum(dtotal[t, n, h] * total_part[t, n, k] for t in T for n in N)
  dh0_sum[n, h] = sum(dhidden[t, n, h] for t in T
      if t + int(reverse) * (T - 1 - 2 * t) >= lengths[n] and t <= 0)
  dh0_sum2[n, h] = sum(dtotal_part[t, n, h] for t in T if t <= 0)
  dh0[n, h] = dh0_sum[n, h] + dh0_sum2[n, h]
  dgiven_part[h] = sum(dgiven[t, n, h] for t in T for n in N)
  dbias_ih[h] = dgiven_part[h]
  dbias_hh[h] = dgiven_part[h]
