doc: A layer norm before the product.
inputs: {x: N I, w: O I, gain: I, shift: I}
outputs: {y: N O}
narrow: [h]
compute: |
  h[n, i] = layer_norm(x, gain, shift).y
  y[n, o] = linear(h, w)
