doc: A 1-D convolution.
inputs: {x: N C L, weight: K C R}
outputs: {y: N K P}
compute: |
  y[n, k, p] = conv_forward(x, weight)
