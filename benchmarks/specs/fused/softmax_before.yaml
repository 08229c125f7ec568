doc: A softmax before the product.
inputs: {x: N I, w: O I}
outputs: {y: N O}
narrow: [h]
compute: |
  h[n, i] = softmax(x)
  y[n, o] = linear(h, w)
