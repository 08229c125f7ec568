doc: Attention among the tokens of each document, where a sequence holds several.
params:
  is_causal: {type: bool, default: true, doc: a query sees only the keys up to its own position}
  scale: {type: float, default: rsqrt(E), doc: factor of the dot products}
dims:
  G: {min: 1}
  S: L
inputs:
  query: B (G K) L E
  key: B G S E
  value: B G S V
  document: {shape: B L, dtype: int, values: 0..3, doc: a number that the tokens of a document share}
outputs:
  y: B (G K) L V
gradient: [query, key, value]
narrow: [share]
compute: |
  dot[b, g, k, l, s] = sum(query[b, g, k, l, e] * key[b, g, s, e] for e in E)
  def visible(b, l, s): return document[b, l] == document[b, s] and not (is_causal and s > l)

  score[b, g, k, l, s] = scale * dot[b, g, k, l, s] if visible(b, l, s) else -inf
  share[b, g, k, l, s] = softmax(score)
  y[b, g, k, l, v] = sum(share[b, g, k, l, s] * value[b, g, s, v] for s in S)
examples:
  # All scores are equal, so each result is the mean of its document's values so far.
  - inputs: {query: [[[[0], [0], [0]]]], key: [[[[1], [2], [3]]]], value: [[[[10], [20], [40]]]], document: [[7, 7, 8]]}
    outputs: {y: [[[[10], [15], [40]]]]}
