# Derived by opsmith from the spec of scaled_dot_product_attention. Do not edit.
name: scaled_dot_product_attention_grad
doc: 'Gradients of scaled_dot_product_attention with respect to query, key, value and attn_bias.'
backward_of: scaled_dot_product_attention
params:
  is_causal: {type: bool, default: false, doc: query l sees only the keys up to l}
  scale: {type: float, default: rsqrt(E), doc: factor of the dot products}
  dropout_p: {type: float, default: 0, min: 0, max: 1, doc: the probability that a weight is dropped}
  seed: {type: int, default: 0, doc: 'of the random numbers, to be changed after each call'}
dims:
  B: {rank: 0..2}
  G: {min: 1}
inputs:
  query: B... (G K) L E
  key: B... G S E
  value: B... G S V
  attn_mask: {shape: B... (G K) L S, dtype: bool, broadcast: true, default: true, doc: false hides a key from a query}
  attn_bias: {shape: B... (G K) L S, broadcast: true, default: 0, doc: a mask that is added to the scores}
  dy: {shape: B... (G K) L V, default: 0}
outputs:
  dquery: {shape: B... (G K) L E, dtype: like query}
  dkey: {shape: B... G S E, dtype: like key}
  dvalue: {shape: B... G S V, dtype: like value}
  dattn_bias: {shape: B... (G K) L S, dtype: like attn_bias, sum_to: attn_bias}
narrow: [weight, y, dweight, ddot]
compute: |
  dot[b, g, k, l, s] = sum(query[b, g, k, l, e] * key[b, g, s, e] for e in E)
  score[b, g, k, l, s] = (scale * dot[b, g, k, l, s] + attn_bias[b, g, k, l, s]
      if attn_mask[b, g, k, l, s] and not (is_causal and s > l) else -inf)
  top[b, g, k, l] = max(score[b, g, k, l, s] for s in S)
  total[b, g, k, l] = sum(exp(score[b, g, k, l, s] - top[b, g, k, l]) for s in S if top[b, g, k, l] != -inf)
  share[b, g, k, l, s] = (exp(score[b, g, k, l, s] - top[b, g, k, l]) / total[b, g, k, l]
      if top[b, g, k, l] != -inf else 0)
  weight[b, g, k, l, s] = (share[b, g, k, l, s]
      * (1 if dropout_p == 0 else
      1 / (1 - dropout_p) if uniform(seed, (((flat(b, B) * G + g) * K + k) * L + l) * S
      + s) >= dropout_p else 0))
  y[b, g, k, l, v] = sum(weight[b, g, k, l, s] * value[b, g, s, v] for s in S
      if attn_mask[b, g, k, l, s] and not (is_causal and s > l))
  dweight_sum[b, g, k, l, s] = sum(dy[b, g, k, l, v] * value[b, g, s, v] for v in V)
  dweight[b, g, k, l, s] = (dweight_sum[b, g, k, l, s]
      if attn_mask[b, g, k, l, s] and not (is_causal and s > l) else 0)
  dshare[b, g, k, l, s] = (dweight[b, g, k, l, s]
      * (1 if dropout_p == 0 else
      1 / (1 - dropout_p) if uniform(seed, (((flat(b, B) * G + g) * K + k) * L + l) * S
      + s) >= dropout_p else 0) if dweight[b, g, k, l, s] != 0 else 0)
  dtotal_sum[b, g, k, l] = sum(dy[b, g, k, l, v] * y[b, g, k, l, v] for v in V)
  dtotal[b, g, k, l] = (-dtotal_sum[b, g, k, l] / total[b, g, k, l]
      if top[b, g, k, l] != -inf and dtotal_sum[b, g, k, l] != 0 else 0)
  dscore[b, g, k, l, s] = ((dshare[b, g, k, l, s] * exp(score[b, g, k, l, s] - top[b, g, k, l])
      / total[b, g, k, l] if dshare[b, g, k, l, s] != 0 and top[b, g, k, l] != -inf else 0)
      + (dtotal[b, g, k, l] * exp(score[b, g, k, l, s] - top[b, g, k, l])
      if top[b, g, k, l] != -inf and dtotal[b, g, k, l] != 0 else 0))
  ddot[b, g, k, l, s] = (scale * dscore[b, g, k, l, s]
      if dscore[b, g, k, l, s] != 0 and attn_mask[b, g, k, l, s] and not (is_causal and s > l) else 0)
  dquery[b, g, k, l, e] = sum(ddot[b, g, k, l, s] * key[b, g, s, e] for s in S)
  dattn_bias[b, g, k, l, s] = (dscore[b, g, k, l, s]
      if attn_mask[b, g, k, l, s] and not (is_causal and s > l) else 0)
  dkey[b, g, s, e] = sum(ddot[b, g, k, l, s] * query[b, g, k, l, e] for k in K for l in L)
  dvalue[b, g, s, v] = sum(dy[b, g, k, l, v] * weight[b, g, k, l, s] for k in K for l in L
      if attn_mask[b, g, k, l, s] and not (is_causal and s > l))
