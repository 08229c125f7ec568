doc: Attention of T tokens to the cache, each up to its own position. Each of G heads there serves K of the queries.
inputs:
  query: (G K) T E
  key: G S E
  value: G S E
  positions: {shape: T, dtype: int, values: 0..S}
outputs:
  y: T (G K E)
compute: |
  score[g, k, t, s] = sum(query[g, k, t, e] * key[g, s, e] for e in E) / sqrt(E) if s <= positions[t] else -inf
  weight[g, k, t, s] = softmax(score)
  y[t, g, k, e] = sum(weight[g, k, t, s] * value[g, s, e] for s in S if s <= positions[t])
examples:
  - inputs: {query: [[[0], [0]]], key: [[[1], [2], [3]]], value: [[[10], [20], [90]]], positions: [0, 1]}
    outputs: {y: [[10], [15]]}
