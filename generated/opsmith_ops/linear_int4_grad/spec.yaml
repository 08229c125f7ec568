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
narrow: [unpacked, dunpacked]
compute: |
  unpacked_0[o, g, k] = ((weight[o, g, k] & 15) - zero_point[o, g]) * scale[o, g]
  unpacked_1[o, g, k] = ((weight[o, g, k] >> 4) - zero_point[o, g]) * scale[o, g]
  unpacked[o, g, k, len2] = unpacked_0[o, g, k] if len2 < 1 else unpacked_1[o, g, k]
  dx[n, g, k, len2] = sum(dy[n, o] * unpacked[o, g, k, len2] for o in O)
  dunpacked[o, g, k, len2] = sum(dy[n, o] * x[n, g, k, len2] for n in N)
  dunpacked_1[o, g, k] = sum(dunpacked[o, g, k, len2] for len2 in Len2 if len2 >= 1)
  dscale_sum[o, g] = sum(dunpacked_1[o, g, k] * ((weight[o, g, k] >> 4) - zero_point[o, g]) for k in K
      if dunpacked_1[o, g, k] != 0)
  dunpacked_0[o, g, k] = sum(dunpacked[o, g, k, len2] for len2 in Len2 if len2 < 1)
  dscale_sum2[o, g] = sum(dunpacked_0[o, g, k] * ((weight[o, g, k] & 15) - zero_point[o, g]) for k in K
      if dunpacked_0[o, g, k] != 0)
  dscale[o, g] = dscale_sum[o, g] + dscale_sum2[o, g]
  dbias[o] = sum(dy[n, o] for n in N)
