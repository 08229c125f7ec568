# Derived by opsmith from the spec of linear_int4. Do not edit.
name: linear_int4_grad
doc: 'Gradients of linear_int4 with respect to x, scale and bias.'
backward_of: linear_int4
dims:
  Len2: {size: '2'}
inputs:
  x: {shape: N... (G K Len2)}
  weight: {shape: O (G K), dtype: uint8, doc: 'two values in each byte, the first in its low four bits'}
  scale: O G
  zero_point: {shape: O G, dtype: uint8, default: 8, values: 0..16}
  bias: {shape: O, default: 0}
  dy: {shape: N... O, default: 0}
outputs:
  dx: {shape: N... (G K Len2), dtype: like x}
  dscale: {shape: O G, dtype: like scale}
  dbias: {shape: O, dtype: like bias}
compute: |
  dx[n, g, k, len2] = sum(dy[n, o] * ((weight[o, g, k] >> 4 * len2 & 15) - zero_point[o, g])
      * scale[o, g] for o in O)
  dscale[o, g] = sum(dy[n, o] * x[n, g, k, len2]
      * ((weight[o, g, k] >> 4 * len2 & 15) - zero_point[o, g]) for n in N for k in K for len2 in Len2)
  dbias[o] = sum(dy[n, o] for n in N)
