doc: A scale for each row and each output, written inside the sum.
inputs: {x: N I, w: O I, rows: N, cols: O}
outputs: {y: N O}
compute: |
  y[n, o] = sum(x[n, i] * rows[n] * w[o, i] * cols[o] for i in I)
