# Derived by opsmith from the spec of packed_attention. Do not edit.
name: packed_attention_grad
doc: 'Gradients of packed_attention with respect to query, key and value.'
backward_of: packed_attention
params:
  is_causal: {type: bool, default: true, doc: a query sees only the keys up to its own position}
  scale: {type: float, default: rsqrt(E), doc: factor of the dot products}
dims:
  G: {min: 1}
  S: T
inputs:
  query: T (G K) E
  key: S G E
  value: S G V
  starts: {shape: N, dtype: int, values: 0..T + 1, doc: the first token of each sequence. A last entry of T changes nothing}
  dy: {shape: T (G K) V, default: 0}
outputs:
  dquery: {shape: T (G K) E, dtype: like query}
  dkey: {shape: S G E, dtype: like key}
  dvalue: {shape: S G V, dtype: like value}
narrow: [share, y, dshare, ddot]
compute: |
  sequence[t] = sum(int(starts[n] <= t) for n in N)
  dot[g, k, t, s] = sum(query[t, g, k, e] * key[s, g, e] for e in E)
  score[g, k, t, s] = (scale * dot[g, k, t, s]
      if sequence[t] == sequence[s] and not (is_causal and s > t) else -inf)
  softmax_top[g, k, t] = max(score[g, k, t, s] for s in S)
  softmax_total[g, k, t] = sum(exp(score[g, k, t, s] - softmax_top[g, k, t]) for s in S)
  share[g, k, t, s] = exp(score[g, k, t, s] - softmax_top[g, k, t]) / softmax_total[g, k, t]
  y[t, g, k, v] = sum(share[g, k, t, s] * value[s, g, v] for s in S
      if sequence[t] == sequence[s] and not (is_causal and s > t))
  dshare_sum[g, k, t, s] = sum(dy[t, g, k, v] * value[s, g, v] for v in V)
  dshare[g, k, t, s] = (dshare_sum[g, k, t, s]
      if sequence[t] == sequence[s] and not (is_causal and s > t) else 0)
  dsoftmax_total_sum[g, k, t] = sum(dy[t, g, k, v] * y[t, g, k, v] for v in V)
  dsoftmax_total[g, k, t] = (-dsoftmax_total_sum[g, k, t] / softmax_total[g, k, t]
      if dsoftmax_total_sum[g, k, t] != 0 else 0)
  dscore[g, k, t, s] = ((dshare[g, k, t, s] * exp(score[g, k, t, s] - softmax_top[g, k, t])
      / softmax_total[g, k, t] if dshare[g, k, t, s] != 0 else 0)
      + (dsoftmax_total[g, k, t] * exp(score[g, k, t, s] - softmax_top[g, k, t])
      if dsoftmax_total[g, k, t] != 0 else 0))
  ddot[g, k, t, s] = (scale * dscore[g, k, t, s]
      if dscore[g, k, t, s] != 0 and sequence[t] == sequence[s] and not (is_causal and s > t) else 0)
  dquery[t, g, k, e] = sum(ddot[g, k, t, s] * key[s, g, e] for s in S)
  dkey[s, g, e] = sum(ddot[g, k, t, s] * query[t, g, k, e] for k in K for t in T)
  dvalue[s, g, v] = sum(dy[t, g, k, v] * share[g, k, t, s] for t in T for k in K
      if sequence[t] == sequence[s] and not (is_causal and s > t))
