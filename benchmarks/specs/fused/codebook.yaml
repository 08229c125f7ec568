doc: Weights from a table of levels.
inputs:
  x: N I
  codes: {shape: O I, dtype: uint8, values: 0..L}
  levels: L
outputs: {y: N O}
compute: |
  y[n, o] = sum(x[n, i] * levels[codes[o, i]] for i in I)
