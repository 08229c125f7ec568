doc: An activation before the product.
inputs: {x: N I, w: O I}
outputs: {y: N O}
narrow: [h]
compute: |
  h[n, i] = gelu(x[n, i])
  y[n, o] = linear(h, w)
