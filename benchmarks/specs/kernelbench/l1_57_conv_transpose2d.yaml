doc: A 2-D transposed convolution.
inputs: {x: N C H W, weight: C K R S}
outputs: {y: N K P Q}
compute: |
  y[n, k, p, q] = conv_transpose(x, weight)
