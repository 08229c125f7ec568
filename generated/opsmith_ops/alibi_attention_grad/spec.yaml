# Derived by opsmith from the spec of alibi_attention. Do not edit.
name: alibi_attention_grad
doc: 'Gradients of alibi_attention with respect to query, key and value.'
backward_of: alibi_attention
params:
  is_causal: {type: bool, default: true, doc: a query sees only the keys up to its own position}
  scale: {type: float, default: rsqrt(E), doc: factor of the dot products}
dims:
  G: {min: 1}
inputs:
  query: B (G K) L E
  key: B G S E
  value: B G S V
  slope: {shape: (G K), values: 0..1}
  dy: {shape: B (G K) L V, default: 0}
outputs:
  dquery: {shape: B (G K) L E, dtype: like query}
  dkey: {shape: B G S E, dtype: like key}
  dvalue: {shape: B G S V, dtype: like value}
require: S >= L
narrow: [share, y, dshare, ddot]
compute: |
  dot[b, g, k, l, s] = sum(query[b, g, k, l, e] * key[b, g, s, e] for e in E)
  score[b, g, k, l, s] = (-inf if is_causal and l + S - L - s < 0 else
      scale * dot[b, g, k, l, s] - slope[g, k] * abs(l + S - L - s))
  softmax_top[b, g, k, l] = max(score[b, g, k, l, s] for s in S)
  softmax_total[b, g, k, l] = sum(exp(score[b, g, k, l, s] - softmax_top[b, g, k, l]) for s in S)
  share[b, g, k, l, s] = exp(score[b, g, k, l, s] - softmax_top[b, g, k, l]) / softmax_total[b, g, k, l]
  y[b, g, k, l, v] = sum(share[b, g, k, l, s] * value[b, g, s, v] for s in S)
  dshare[b, g, k, l, s] = sum(dy[b, g, k, l, v] * value[b, g, s, v] for v in V)
  dsoftmax_total_sum[b, g, k, l] = sum(dy[b, g, k, l, v] * y[b, g, k, l, v] for v in V)
  dsoftmax_total[b, g, k, l] = (-dsoftmax_total_sum[b, g, k, l] / softmax_total[b, g, k, l]
      if dsoftmax_total_sum[b, g, k, l] != 0 else 0)
  dscore[b, g, k, l, s] = (dshare[b, g, k, l, s] * exp(score[b, g, k, l, s] - softmax_top[b, g, k, l])
      / softmax_total[b, g, k, l]
      + (dsoftmax_total[b, g, k, l] * exp(score[b, g, k, l, s] - softmax_top[b, g, k, l])
      if dsoftmax_total[b, g, k, l] != 0 else 0))
  ddot[b, g, k, l, s] = 0 if is_causal and l + S - L - s < 0 else scale * dscore[b, g, k, l, s]
  dquery[b, g, k, l, e] = sum(ddot[b, g, k, l, s] * key[b, g, s, e] for s in S)
  dkey[b, g, s, e] = sum(ddot[b, g, k, l, s] * query[b, g, k, l, e] for k in K for l in L)
  dvalue[b, g, s, v] = sum(dy[b, g, k, l, v] * share[b, g, k, l, s] for k in K for l in L)
