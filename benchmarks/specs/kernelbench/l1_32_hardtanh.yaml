doc: Clamps each element between -1 and 1.
inputs: {x: N C}
outputs: {y: N C}
compute: |
  y[n, c] = clamp(x[n, c], -1, 1)
