doc: A linear layer, dropout and a softmax.
params: {p: {type: float, default: 0.2}, seed: int}
inputs: {x: N I, weight: O I, bias: O}
outputs: {y: N O}
compute: |
  a[n, o] = linear(x, weight, bias)
  b[n, o] = seeded_dropout(a, p=p, seed=seed)
  y[n, o] = softmax(b, axis=1)
