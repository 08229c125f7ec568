doc: A 3-D transposed convolution plus a tensor, times its own hard swish.
inputs: {x: N C D H W, weight: C K T R S, bias: K, other: N K O P Q}
outputs: {y: N K O P Q}
compute: |
  def hardswish(v): return v * clamp(v + 3, 0, 6) / 6

  a[n, k, o, p, q] = conv_transpose(x, weight, bias, stride=2, pad_left=1, output_padding=1)
  b[n, k, o, p, q] = a[n, k, o, p, q] + other[n, k, o, p, q]
  y[n, k, o, p, q] = b[n, k, o, p, q] * hardswish(b[n, k, o, p, q])
