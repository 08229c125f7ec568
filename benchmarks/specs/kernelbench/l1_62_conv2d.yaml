doc: A 2-D convolution.
inputs: {x: N C H W, weight: K C R S}
outputs: {y: N K P Q}
compute: |
  y[n, k, p, q] = conv_forward(x, weight)
