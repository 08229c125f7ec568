doc: |
  Multiplies x by a transposed weight of 4-bit integers, with a scale and a zero point for each group of inputs.

  In a 16-bit call the unpacked weight may be rounded to that type.

  Cost: with more than four rows of x, or 64 on tensor cores, the weight is unpacked into memory first.
inputs:
  x: N... (G K 2)
  weight: {shape: O (G K), dtype: uint8, doc: 'two values in each byte, the first in its low four bits'}
  scale: O G
  zero_point: {shape: O G, dtype: uint8, default: 8, values: 0..16}
  bias: {shape: O, default: 0}
outputs:
  y: N... O
gradient: [x, scale, bias]
narrow: [unpacked]
compute: |
  unpacked[o, g, k, 0] = ((weight[o, g, k] & 15) - zero_point[o, g]) * scale[o, g]
  unpacked[o, g, k, 1] = ((weight[o, g, k] >> 4) - zero_point[o, g]) * scale[o, g]
  y[n, o] = bias[o] + sum(x[n, g, k, j] * unpacked[o, g, k, j] for g in G for k in K for j in range(2))
examples:
  # 0x09 holds 9 and 0, and 0xf8 holds 8 and 15.
  - inputs: {x: [[1, 10, 100, 1000]], weight: [[0x09, 0xf8]], scale: [[1, 0.5]]}
    outputs: {y: [[3421]]}
