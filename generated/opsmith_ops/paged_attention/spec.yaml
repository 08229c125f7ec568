doc: Attention of each sequence's newest query to its cached keys, which lie in pages of P tokens.
params:
  scale: {type: float, default: rsqrt(E), doc: factor of the dot products}
dims:
  G: {min: 1}
inputs:
  query: B (G K) E
  key_pages: {shape: N P G E, outside: 0}
  value_pages: {shape: N P G V, outside: 0}
  table: {shape: B M, dtype: int, values: [0..N, -1], doc: the pages of each sequence. One that does not exist holds zeros}
  length: {shape: B, dtype: int, values: 0..M * P + 1, doc: how many tokens each sequence has}
outputs:
  y: {shape: B (G K) V, doc: zero for a sequence without tokens}
narrow: [share]
compute: |
  def visible(b, m, p): return m * P + p < length[b]

  dot[b, g, k, m, p] = sum(query[b, g, k, e] * key_pages[table[b, m], p, g, e] for e in E)
  score[b, g, k, m, p] = scale * dot[b, g, k, m, p] if visible(b, m, p) else -inf
  top[b, g, k] = max(score[b, g, k, m, p] for m in M for p in P)
  total[b, g, k] = sum(exp(score[b, g, k, m, p] - top[b, g, k]) for m in M for p in P)
  share[b, g, k, m, p] = exp(score[b, g, k, m, p] - top[b, g, k]) / total[b, g, k]
  y[b, g, k, v] = sum(share[b, g, k, m, p] * value_pages[table[b, m], p, g, v]
                      for m in M for p in P if visible(b, m, p))
examples:
  # All scores are equal, so the result is the mean of page 1 and of the first token of page 0.
  - inputs:
      query: [[[0]]]
      key_pages: [[[[1]], [[nan]]], [[[3]], [[4]]]]
      value_pages: [[[[10]], [[nan]]], [[[20]], [[60]]]]
      table: [[1, 0]]
      length: [3]
    outputs: {y: [[[30]]]}
