doc: A squared ReLU before the product.
inputs: {x: N I, w: O I}
outputs: {y: N O}
narrow: [h]
compute: |
  h[n, i] = relu(x[n, i]) ** 2
  y[n, o] = linear(h, w)
