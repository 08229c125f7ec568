doc: Draws a token from the softmax of the k largest logits of each row.
params:
  k: {type: int, min: 1, doc: how many tokens may be drawn}
  temperature: {type: float, default: 1, min: 1e-6, doc: divides the logits}
  seed: {type: int, default: 0, doc: of the random numbers}
dims:
  R: k
require:
  - {that: k <= V, else: k must be at most the number of tokens}
inputs:
  logits: N... V
  offset: {shape: "", dtype: int, default: 0, values: 0..99, doc: 'the position of the first random number, to be raised after each call'}
outputs:
  token: {shape: N..., dtype: int}
compute: |
  best[n, r] = argsort((logits[n, v] for v in V), reverse=True)[r]
  weight[n, r] = exp((logits[n, best[n, r]] - logits[n, best[n, 0]]) / temperature)
  before[n, r] = sum(weight[n, j] for j in R if j < r)
  drawn[n] = uniform(seed, offset + flat(n, N)) * sum(weight[n, r] for r in R)
  token[n] = best[n, sum(r > 0 and weight[n, r] > 0 and before[n, r] <= drawn[n] for r in R)]
examples:
  # Seed 0 starts with the numbers 0.399 and 0.881. Each row has two likely tokens.
  - inputs: {logits: [[5, 0, 5], [1, 7, 7]]}
    params: {k: 2}
    outputs: {token: [0, 2]}
