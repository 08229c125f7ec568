doc: A transposed convolution of stride 2, and the maximum of each image.
inputs: {x: N C H W, w: C K R S, bias: K}
outputs: {y: N K}
compute: |
  a[n, k, p, q] = conv_transpose(x, w, bias, stride=2, pad_left=1)
  y[n, k] = max(a[n, k, p, q] for p in P for q in Q)
