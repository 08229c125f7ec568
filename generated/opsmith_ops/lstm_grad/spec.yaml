# Derived by opsmith from the spec of lstm. Do not edit.
name: lstm_grad
doc: 'Gradients of lstm with respect to x, weight_ih, weight_hh, bias_ih, bias_hh, h0 and c0.'
backward_of: lstm
params:
  reverse: {type: bool, default: false, doc: run from the end of each sequence to its start}
dims:
  T: {min: 1}
  K: H
  G: 4
inputs:
  x: T N I
  weight_ih: (G H) I
  weight_hh: (G H) K
  bias_ih: {shape: (G H), default: 0}
  bias_hh: {shape: (G H), default: 0}
  h0: {shape: N H, default: 0, doc: the hidden state before the first step}
  c0: {shape: N H, default: 0, doc: the cell before the first step}
  lengths: {shape: N, dtype: int, default: 2 ** 62, values: 0..T + 2, doc: of each sequence; y is zero past it}
  dy: {shape: T N H, default: 0}
  dh_n: {shape: N H, default: 0}
  dc_n: {shape: N H, default: 0}
outputs:
  dx: {shape: T N I, dtype: like x}
  dweight_ih: {shape: (G H) I, dtype: like weight_ih}
  dweight_hh: {shape: (G H) K, dtype: like weight_hh}
  dbias_ih: {shape: (G H), dtype: like bias_ih}
  dbias_hh: {shape: (G H), dtype: like bias_hh}
  dh0: {shape: N H, dtype: like h0}
  dc0: {shape: N H, dtype: like c0}
compute: |
  given_part[g, h] = bias_ih[g, h] + bias_hh[g, h]
  given_sum[t, n, g, h] = sum(x[t, n, i] * weight_ih[g, h, i] for i in I)
  given[t, n, g, h] = given_part[g, h] + given_sum[t, n, g, h]
  for t in T:
      hidden_before[t, n, h] = hidden[t - 1, n, h] if t >= 1 else 0
      cell_before[t, n, h] = cell[t - 1, n, h] if t >= 1 else 0
      gate_part[t, n, k] = hidden_before[t, n, k] if t > 0 else h0[n, k]
      gate[t, n, g, h] = (given[t + int(reverse) * (T - 1 - 2 * t), n, g, h]
          + sum(gate_part[t, n, k] * weight_hh[g, h, k] for k in K))
      cell_part[t, n, h] = cell_before[t, n, h] if t > 0 else c0[n, h]
      cell[t, n, h] = (sigmoid(gate[t, n, 1, h]) * cell_part[t, n, h]
          + sigmoid(gate[t, n, 0, h]) * tanh(gate[t, n, 2, h])
          if t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else cell_part[t, n, h])
      hidden[t, n, h] = (sigmoid(gate[t, n, 3, h]) * tanh(cell[t, n, h])
          if t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else hidden_before[t, n, h] if t > 0 else h0[n, h])
  dhidden_sum[t, n, h] = sum(dy[t2, n, h] for t2 in T
      if t == t2 + int(reverse) * (T - 1 - 2 * t2) and t2 < lengths[n])
  for t in reversed(T):
      dhidden_later[t, n, h] = dhidden_before[t + 1, n, h] if t + 1 < T else 0
      dcell_later[t, n, h] = dcell_before[t + 1, n, h] if t + 1 < T else 0
      dhidden[t, n, h] = dhidden_later[t, n, h] + (dh_n[n, h] if t == T - 1 else 0) + dhidden_sum[t, n, h]
      dcell[t, n, h] = (dcell_later[t, n, h] + (dc_n[n, h] if t == T - 1 else 0)
          + (dhidden[t, n, h] * sigmoid(gate[t, n, 3, h]) * (1 - tanh(cell[t, n, h]) ** 2)
          if dhidden[t, n, h] != 0 and t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else 0))
      dgate[t, n, g, h] = ((dhidden[t, n, h] * tanh(cell[t, n, h]) * sigmoid(gate[t, n, g, h])
          * (1 - sigmoid(gate[t, n, g, h]))
          if g == 3 and dhidden[t, n, h] != 0 and t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else 0)
          + (dcell[t, n, h] * sigmoid(gate[t, n, g, h]) * (1 - sigmoid(gate[t, n, g, h])) * cell_part[t, n, h]
          if g == 1 and dcell[t, n, h] != 0 and t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else 0)
          + (dcell[t, n, h] * tanh(gate[t, n, 2, h]) * sigmoid(gate[t, n, g, h])
          * (1 - sigmoid(gate[t, n, g, h]))
          if g == 0 and dcell[t, n, h] != 0 and t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else 0)
          + (dcell[t, n, h] * sigmoid(gate[t, n, 0, h]) * (1 - tanh(gate[t, n, g, h]) ** 2)
          if g == 2 and dcell[t, n, h] != 0 and t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else 0))
      dgate_part[t, n, k] = sum(dgate[t, n, g, h] * weight_hh[g, h, k] for g in G for h in H)
      dhidden_before[t, n, h] = ((dhidden[t, n, h]
          if t + int(reverse) * (T - 1 - 2 * t) >= lengths[n] and t > 0 else 0)
          + (dgate_part[t, n, h] if t > 0 else 0))
      dcell_part[t, n, h] = ((dcell[t, n, h] * sigmoid(gate[t, n, 1, h])
          if t + int(reverse) * (T - 1 - 2 * t) < lengths[n] else dcell[t, n, h]) if dcell[t, n, h] != 0 else 0)
      dcell_before[t, n, h] = dcell_part[t, n, h] if t > 0 else 0
  dgiven[t, n, g, h] = sum(dgate[t2, n, g, h] for t2 in T if t == t2 + int(reverse) * (T - 1 - 2 * t2))
  dx[t, n, i] = sum(dgiven[t, n, g, h] * weight_ih[g, h, i] for g in G for h in H)
  dweight_ih[g, h, i] = sum(dgiven[t, n, g, h] * x[t, n, i] for t in T for n in N)
  dweight_hh[g, h, k] = sum(dgate[t, n, g, h] * gate_part[t, n, k] for t in T for n in N)
  dgiven_part[g, h] = sum(dgiven[t, n, g, h] for t in T for n in N)
  dbias_ih[g, h] = dgiven_part[g, h]
  dbias_hh[g, h] = dgiven_part[g, h]
  dh0_sum[n, h] = sum(dhidden[t, n, h] for t in T
      if t + int(reverse) * (T - 1 - 2 * t) >= lengths[n] and t <= 0)
  dh0_sum2[n, h] = sum(dgate_part[t, n, h] for t in T if t <= 0)
  dh0[n, h] = dh0_sum[n, h] + dh0_sum2[n, h]
  dc0[n, h] = sum(dcell_part[t, n, h] for t in T if t <= 0)
