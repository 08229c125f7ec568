doc: Dropout from a seed before the product.
inputs: {x: N I, w: O I}
outputs: {y: N O}
narrow: [h]
compute: |
  h[n, i] = x[n, i] / 0.9 if uniform(7, n * I + i) >= 0.1 else 0
  y[n, o] = linear(h, w)
