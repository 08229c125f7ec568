doc: The sum of the elements before each one in its row.
inputs: {x: N L}
outputs: {y: N L}
compute: |
  y[n, l] = sum(x[n, j] for j in L if j < l)
