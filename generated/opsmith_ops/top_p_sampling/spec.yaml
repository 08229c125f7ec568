doc: Draws a token from the fewest most likely ones of each row whose probabilities reach p.
params:
  p: {type: float, min: 0, max: 1, doc: the probability that those tokens have together}
  temperature: {type: float, default: 1, min: 1e-6, doc: divides the logits}
  seed: {type: int, default: 0, doc: of the random numbers}
dims:
  V: {min: 1}
inputs:
  logits: N... V
  offset: {shape: "", dtype: int, default: 0, values: 0..99, doc: 'the position of the first random number, to be raised after each call'}
outputs:
  token: {shape: N..., dtype: int}
compute: |
  def kept(n, v): return v == 0 or (weight[n, v] > 0 and before[n, v] < p * total[n])

  best[n, v] = argsort((logits[n, j] for j in V), reverse=True)[v]
  weight[n, v] = exp((logits[n, best[n, v]] - logits[n, best[n, 0]]) / temperature)
  before[n, v] = sum(weight[n, j] for j in V if j < v)
  total[n] = sum(weight[n, v] for v in V)
  drawn[n] = uniform(seed, offset + flat(n, N)) * sum(weight[n, v] for v in V if kept(n, v))
  token[n] = best[n, sum(v > 0 and kept(n, v) and before[n, v] <= drawn[n] for v in V)]
examples:
  # Seed 0 starts with the numbers 0.399 and 0.881. Two of the three equal tokens reach p.
  - inputs: {logits: [[4, 4, 4], [4, 4, 4]]}
    params: {p: 0.5}
    outputs: {token: [0, 1]}
