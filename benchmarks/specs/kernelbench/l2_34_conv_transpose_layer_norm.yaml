doc: A 3-D transposed convolution, a layer norm along the width, GELU and a scaling.
inputs: {x: N C D H W, weight: C K T R S, bias: K, gain: Q, shift: Q}
outputs: {y: N K O P Q}
compute: |
  a[n, k, o, p, q] = conv_transpose(x, weight, bias, stride=2, pad_left=1)
  b[n, k, o, p, q] = layer_norm(a, gain, shift).y
  y[n, k, o, p, q] = gelu(b[n, k, o, p, q]) * 1.0
