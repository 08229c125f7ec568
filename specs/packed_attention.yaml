doc: Attention within each of several sequences of any lengths, whose T tokens lie one after the other.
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
outputs:
  y: T (G K) V
gradient: [query, key, value]
narrow: [share]
compute: |
  sequence[t] = sum(int(starts[n] <= t) for n in N)
  def visible(t, s): return sequence[t] == sequence[s] and not (is_causal and s > t)

  dot[g, k, t, s] = sum(query[t, g, k, e] * key[s, g, e] for e in E)
  score[g, k, t, s] = scale * dot[g, k, t, s] if visible(t, s) else -inf
  share[g, k, t, s] = softmax(score)
  y[t, g, k, v] = sum(share[g, k, t, s] * value[s, g, v] for s in S if visible(t, s))
examples:
  # All scores are equal, so each result is the mean of its sequence's values so far.
  - inputs: {query: [[[0]], [[0]], [[0]]], key: [[[1]], [[2]], [[3]]], value: [[[10]], [[20]], [[40]]], starts: [0, 1, 3]}
    outputs: {y: [[[10]], [[20]], [[30]]]}
