doc: |
  Zeroes each element with probability p, and scales the others by 1 / (1 - p). The gradient draws the same
  numbers again, so no mask is stored.

  Unlike PyTorch: the numbers come from `seed` and `offset`, and not from a generator.
params:
  p: {type: float, default: 0.5, min: 0, max: 1, doc: the probability of a drop}
  seed: {type: int, doc: of the random numbers}
inputs:
  x: S...
  offset: {shape: "", dtype: int, default: 0, values: 0..99, doc: 'the position of the first random number, to be raised after each call'}
outputs:
  y: S...
gradient: [x]
compute: |
  y[s] = x[s] * (1 / (1 - p) if uniform(seed, offset + flat(s, S)) >= p else 0)
examples:
  # Seed 0 starts with the numbers 0.399, 0.881, 0.736 and 0.605.
  - inputs: {x: [1, 2, 3, 4]}
    params: {p: 0.75, seed: 0}
    outputs: {y: [0, 8, 0, 0]}
