doc: A product with a lower triangle.
inputs: {x: N I, w: O I}
outputs: {y: N O}
compute: |
  y[n, o] = sum(x[n, i] * w[o, i] for i in I if i <= n)
