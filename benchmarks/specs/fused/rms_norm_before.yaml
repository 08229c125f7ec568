doc: An RMS norm before the product.
inputs: {x: N I, w: O I, gain: I}
outputs: {y: N O}
narrow: [h]
compute: |
  h[n, i] = rms_norm(x, gain).y
  y[n, o] = linear(h, w)
