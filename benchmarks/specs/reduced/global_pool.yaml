doc: A convolution, a GELU, and the mean of each image.
inputs: {x: N C H W, w: K C R S, bias: K}
outputs: {y: N K}
compute: |
  a[n, k, p, q] = conv_forward(x, w, bias)
  y[n, k] = mean(gelu(a[n, k, p, q]) for p in P for q in Q)
