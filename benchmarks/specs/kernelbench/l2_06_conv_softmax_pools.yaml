doc: A 3-D convolution, a softmax over the channels and two max poolings.
inputs: {x: N C D H W, weight: K C T R S, bias: K}
outputs: {y: N K O2 P2 Q2}
compute: |
  a[n, k, o, p, q] = conv_forward(x, weight, bias)
  b[n, k, o, p, q] = softmax(a, axis=1)
  pooled[n, k, o1, p1, q1] = max_pool(b, kernel_size=2).y
  y[n, k, o2, p2, q2] = max_pool(pooled, kernel_size=2).y
