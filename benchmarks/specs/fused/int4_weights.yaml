doc: Two weights in each byte, with a scale for each group.
inputs:
  x: N (G B 2)
  w: {shape: O (G B), dtype: uint8}
  scale: O G
outputs: {y: N O}
narrow: [unpacked]
compute: |
  unpacked[o, g, b, 0] = ((w[o, g, b] & 15) - 8) * scale[o, g]
  unpacked[o, g, b, 1] = ((w[o, g, b] >> 4) - 8) * scale[o, g]
  y[n, o] = sum(x[n, g, b, j] * unpacked[o, g, b, j] for g in G for b in B for j in range(2))
