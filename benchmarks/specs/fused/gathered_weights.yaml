doc: The logits of some classes only.
inputs:
  x: N I
  w: V I
  classes: {shape: O, dtype: int, values: 0..V}
outputs: {y: N O}
compute: |
  y[n, o] = sum(x[n, i] * w[classes[o], i] for i in I)
