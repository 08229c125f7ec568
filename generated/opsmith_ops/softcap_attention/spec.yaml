doc: Attention whose scores a tanh keeps between -cap and cap. The L queries stand at the last L of the S positions.
params:
  cap: {type: float, default: 50, min: 0.001, doc: the largest score}
  is_causal: {type: bool, default: true, doc: a query sees only the keys up to its own position}
  scale: {type: float, default: rsqrt(E), doc: factor of the dot products}
dims:
  G: {min: 1}
inputs:
  query: B (G K) L E
  key: B G S E
  value: B G S V
outputs:
  y: B (G K) L V
require: S >= L
gradient: [query, key, value]
narrow: [share]
compute: |
  dot[b, g, k, l, s] = sum(query[b, g, k, l, e] * key[b, g, s, e] for e in E)
  score[b, g, k, l, s] = -inf if is_causal and s > l + S - L else cap * tanh(scale / cap * dot[b, g, k, l, s])
  share[b, g, k, l, s] = softmax(score)
  y[b, g, k, l, v] = sum(share[b, g, k, l, s] * value[b, g, s, v] for s in S)
examples:
  # The scores are capped to 0 and 1, and e / (1 + e) is 0.731059.
  - inputs: {query: [[[[100]]]], key: [[[[0], [1]]]], value: [[[[10], [20]]]]}
    params: {cap: 1}
    outputs: {y: [[[[17.31059]]]]}
