doc: |
  Attention of L queries to S keys. Each of the G heads of key and value serves K heads of query.

  In a 16-bit call the weights may be rounded to that type.

  Unlike PyTorch: a float mask is passed as `attn_bias`, the masks and `is_causal` may be combined, heads may
  always be grouped, dropout draws from `seed`, and a NaN that a mask hides stays hidden.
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
outputs:
  y: {shape: B... (G K) L V, doc: zero for a query that sees no key}
gradient: [query, key, value, attn_bias]
narrow: [weight]
compute: |
  def visible(b, g, k, l, s): return attn_mask[b, g, k, l, s] and not (is_causal and s > l)
  def drawn(b, g, k, l, s): return uniform(seed, (((flat(b, B) * G + g) * K + k) * L + l) * S + s)

  dot[b, g, k, l, s] = sum(query[b, g, k, l, e] * key[b, g, s, e] for e in E)
  score[b, g, k, l, s] = scale * dot[b, g, k, l, s] + attn_bias[b, g, k, l, s] if visible(b, g, k, l, s) else -inf
  top[b, g, k, l] = max(score[b, g, k, l, s] for s in S)
  def odds(b, g, k, l, s): return exp(score[b, g, k, l, s] - top[b, g, k, l])

  total[b, g, k, l] = sum(odds(b, g, k, l, s) for s in S if top[b, g, k, l] != -inf)
  share[b, g, k, l, s] = odds(b, g, k, l, s) / total[b, g, k, l] if top[b, g, k, l] != -inf else 0
  weight[b, g, k, l, s] = share[b, g, k, l, s] * (
      1 if dropout_p == 0 else 1 / (1 - dropout_p) if drawn(b, g, k, l, s) >= dropout_p else 0)
  y[b, g, k, l, v] = sum(weight[b, g, k, l, s] * value[b, g, s, v] for s in S if visible(b, g, k, l, s))
examples:
  # The second query has scores 0 and 1, and e / (1 + e) is 0.731059. The third sees no key.
  - inputs:
      query: [[[5], [1], [1]]]
      key: [[[0], [1]]]
      value: [[[10], [20]]]
      attn_mask: [[true], [true], [false]]
    params: {is_causal: true}
    outputs: {y: [[[10], [17.31059], [0]]]}
