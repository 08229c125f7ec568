doc: Weights with a mask.
inputs:
  x: N I
  w: O I
  kept: {shape: O I, dtype: bool}
outputs: {y: N O}
compute: |
  y[n, o] = sum(x[n, i] * w[o, i] for i in I if kept[o, i])
