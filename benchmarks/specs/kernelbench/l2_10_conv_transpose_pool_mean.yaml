doc: A transposed convolution, a max pooling, a clamp, the mean of each image and tanh.
inputs: {x: N C H W, weight: C K R S, bias: K}
outputs: {y: N K 1 1}
compute: |
  a[n, k, p, q] = conv_transpose(x, weight, bias, pad_left=1)
  pooled[n, k, p1, q1] = max_pool(a, kernel_size=2).y
  y[n, k, 0, 0] = tanh(mean(clamp(pooled[n, k, p1, q1], -1, 1) for p1 in P1 for q1 in Q1))
