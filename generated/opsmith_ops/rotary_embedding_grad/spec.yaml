# Derived by opsmith from the spec of rotary_embedding. Do not edit.
name: rotary_embedding_grad
doc: Gradients of rotary_embedding with respect to x.
backward_of: rotary_embedding
params:
  interleaved: {type: bool, default: false, doc: pair neighbours instead of features R apart}
inputs:
  x: {shape: B... L D, doc: L positions of D features}
  cos: {shape: B... L R, broadcast: B}
  sin: {shape: B... L R, broadcast: B}
  dy: {shape: B... L D, default: 0}
outputs:
  dx: {shape: B... L D, dtype: like x}
require:
  - {that: 2 * R <= D, else: cos and sin can have at most one angle for each pair of features}
compute: |
  dx[b, l, d] = ((dy[b, l, d] if d >= 2 * R else dy[b, l, d] * cos[b, l, d // 2] if interleaved else
      dy[b, l, d] * cos[b, l, d] if d < R else dy[b, l, d] * cos[b, l, d - R])
      + sum(-dy[b, l, d2] * sin[b, l, d2 // 2]
      for d2 in D if d == d2 + 1 if d2 < 2 * R if interleaved if d2 % 2 == 0)
      + sum(dy[b, l, d2] * sin[b, l, d2 // 2]
      for d2 in D if d == d2 - 1 if d2 < 2 * R if interleaved if d2 % 2 != 0)
      + sum(-dy[b, l, d2] * sin[b, l, d2]
      for d2 in D if d == d2 + R if d2 < 2 * R if not interleaved if d2 < R)
      + sum(dy[b, l, d2] * sin[b, l, d2 - R]
      for d2 in D if d == d2 - R if d2 < 2 * R if not interleaved if d2 >= R))
