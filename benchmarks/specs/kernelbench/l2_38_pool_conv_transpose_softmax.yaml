doc: An average pooling, a 3-D transposed convolution, a clamp, a softmax over each volume and a gain.
inputs: {x: N C D H W, weight: C K T R S, bias: K, gain: K}
outputs: {y: N K O P Q}
compute: |
  pooled[n, c, d1, h1, w1] = avg_pool(x, kernel_size=2)
  a[n, k, o, p, q] = conv_transpose(pooled, weight, bias, stride=2, pad_left=1, output_padding=1)
  b[n, k, o, p, q] = clamp(a[n, k, o, p, q], 0, 1)
  top[n, k] = max(b[n, k, o, p, q] for o in O for p in P for q in Q)
  total[n, k] = sum(exp(b[n, k, o, p, q] - top[n, k]) for o in O for p in P for q in Q)
  y[n, k, o, p, q] = exp(b[n, k, o, p, q] - top[n, k]) / total[n, k] * gain[k]
