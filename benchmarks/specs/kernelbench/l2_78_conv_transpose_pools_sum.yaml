doc: A 3-D transposed convolution, two max poolings and the sum over the channels.
inputs: {x: N C D H W, weight: C K T R S, bias: K}
outputs: {y: N 1 O2 P2 Q2}
compute: |
  a[n, k, o, p, q] = conv_transpose(x, weight, bias, stride=2, pad_left=2)
  once[n, k, o1, p1, q1] = max_pool(a, kernel_size=2).y
  twice[n, k, o2, p2, q2] = max_pool(once, kernel_size=3).y
  y[n, 0, o2, p2, q2] = sum(twice[n, k, o2, p2, q2] for k in K)
