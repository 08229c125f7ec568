# Derived by opsmith from the spec of seeded_dropout. Do not edit.
name: seeded_dropout_grad
doc: Gradients of seeded_dropout with respect to x.
backward_of: seeded_dropout
params:
  p: {type: float, default: 0.5, min: 0, max: 1, doc: the probability of a drop}
  seed: {type: int, doc: of the random numbers}
inputs:
  x: S...
  offset: {shape: '', dtype: int, default: 0, values: 0..99, doc: 'the position of the first random number, to be raised after each call'}
  dy: {shape: S..., default: 0}
outputs:
  dx: {shape: S..., dtype: like x}
compute: |
  dx[s] = dy[s] * (1 / (1 - p) if uniform(seed, offset + flat(s, S)) >= p else 0)
