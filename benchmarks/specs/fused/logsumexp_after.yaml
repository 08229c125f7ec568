doc: The logsumexp of each row of the product.
inputs: {x: N I, w: O I}
outputs: {y: N}
narrow: [a]
compute: |
  a[n, o] = linear(x, w)
  y[n] = logsumexp(a[n, o] for o in O)
