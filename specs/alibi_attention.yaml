doc: Attention whose scores fall with distance, at a slope for each head. The L queries stand at the last L of the S positions.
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
outputs:
  y: B (G K) L V
require: S >= L
gradient: [query, key, value]
narrow: [share]
compute: |
  dot[b, g, k, l, s] = sum(query[b, g, k, l, e] * key[b, g, s, e] for e in E)
  def distance(l, s): return l + S - L - s

  score[b, g, k, l, s] = (-inf if is_causal and distance(l, s) < 0 else
                          scale * dot[b, g, k, l, s] - slope[g, k] * abs(distance(l, s)))
  share[b, g, k, l, s] = softmax(score)
  y[b, g, k, l, v] = sum(share[b, g, k, l, s] * value[b, g, s, v] for s in S)
examples:
  # The scores are -1 and 0, and e / (1 + e) is 0.731059.
  - inputs: {query: [[[[0]]]], key: [[[[1], [2]]]], value: [[[[10], [20]]]], slope: [1]}
    outputs: {y: [[[[17.31059]]]]}
