doc: Causal attention to the last few keys. The L queries stand at the last L of the S positions.
params:
  window: {type: int, min: 1, doc: "how many keys a query sees, its own included"}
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
  score[b, g, k, l, s] = scale * dot[b, g, k, l, s] if 0 <= l + S - L - s < window else -inf
  share[b, g, k, l, s] = softmax(score)
  y[b, g, k, l, v] = sum(share[b, g, k, l, s] * value[b, g, s, v] for s in S)
examples:
  # All scores are equal, so each result is the mean of the values in its window.
  - inputs: {query: [[[[0], [0], [0]]]], key: [[[[1], [2], [3]]]], value: [[[[10], [20], [40]]]]}
    params: {window: 2}
    outputs: {y: [[[[10], [15], [30]]]]}
