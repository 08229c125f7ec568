doc: A diagonal matrix, given by its diagonal, times a matrix.
inputs: {diagonal: N, b: N M}
outputs: {y: N M}
compute: |
  y[n, m] = diagonal[n] * b[n, m]
