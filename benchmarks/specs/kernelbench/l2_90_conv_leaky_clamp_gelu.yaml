doc: A 3-D convolution, leaky ReLU, a shift, a clamp and GELU.
inputs: {x: N C D H W, weight: K C T R S, bias: K, shift: K}
outputs: {y: N K O P Q}
compute: |
  a[n, k, o, p, q] = conv_forward(x, weight, bias, activation="leaky_relu", negative_slope=0.2)
  y[n, k, o, p, q] = gelu(clamp(a[n, k, o, p, q] + shift[k], -1, 1))
