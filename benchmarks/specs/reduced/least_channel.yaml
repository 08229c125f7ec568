doc: A convolution, the least of its channels, and a tanh.
inputs: {x: N C H W, w: K C R S, bias: K}
outputs: {y: N P Q}
compute: |
  a[n, k, p, q] = conv_forward(x, w, bias)
  y[n, p, q] = tanh(min(a[n, k, p, q] for k in K))
