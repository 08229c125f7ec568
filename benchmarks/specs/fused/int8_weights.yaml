doc: Weights of 8 bits, with a scale and a zero point for each output.
inputs:
  x: N I
  w: {shape: O I, dtype: uint8}
  zero: {shape: O, dtype: uint8}
  scale: O
outputs: {y: N O}
compute: |
  y[n, o] = sum(x[n, i] * ((w[o, i] - zero[o]) * scale[o]) for i in I)
