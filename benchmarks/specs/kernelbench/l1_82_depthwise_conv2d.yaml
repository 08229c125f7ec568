doc: A 2-D convolution of each channel alone.
inputs: {x: N C H W, weight: C 1 R S}
outputs: {y: N C P Q}
compute: |
  y[n, c, p, q] = conv_forward(x, weight, groups=C)
