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
      + (-dy[b, l, d - 1] * sin[b, l, (d - 1) // 2]
      if 0 <= d - 1 and d - 1 < D and d - 1 < 2 * R and interleaved and (d - 1) % 2 == 0 else 0)
      + (dy[b, l, d + 1] * sin[b, l, (d + 1) // 2]
      if 0 <= d + 1 and d + 1 < D and d + 1 < 2 * R and interleaved and (d + 1) % 2 != 0 else 0)
      + (-dy[b, l, d - R] * sin[b, l, d - R]
      if 0 <= d - R and d - R < D and d - R < 2 * R and not interleaved and d - R < R else 0)
      + (dy[b, l, d + R] * sin[b, l, d + R - R]
      if 0 <= d + R and d + R < D and d + R < 2 * R and not interleaved and d + R >= R else 0))
