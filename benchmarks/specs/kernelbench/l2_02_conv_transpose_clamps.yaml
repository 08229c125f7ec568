doc: A transposed convolution and a shift, then a clamp, a scaling, a clamp and a division.
inputs: {x: N C H W, weight: C K R S, bias: K, shift: K}
outputs: {y: N K P Q}
compute: |
  a[n, k, p, q] = conv_transpose(x, weight, bias, stride=2, pad_left=1, output_padding=1)
  b[n, k, p, q] = clamp(a[n, k, p, q] + shift[k], 0, 1)
  y[n, k, p, q] = clamp(b[n, k, p, q] * 2, 0, 1) / 2
