doc: A 3-D transposed convolution, a logsumexp over the channels, a swish, a subtraction and a clamp.
inputs: {x: N C D H W, weight: C K T R S, bias: K, shift: ""}
outputs: {y: N 1 O P Q}
compute: |
  a[n, k, o, p, q] = conv_transpose(x, weight, bias, stride=2, pad_left=1)
  b[n, o, p, q] = logsumexp(a[n, k, o, p, q] for k in K)
  y[n, 0, o, p, q] = clamp(b[n, o, p, q] * sigmoid(b[n, o, p, q] + 3) / 6 - shift, -1, 1)
