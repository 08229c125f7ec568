doc: A transposed convolution, the mean of each image, a shift, a logsumexp, a sum of one pixel and a scaling.
inputs: {x: N C H W, weight: C K R S, bias: K, shift: K}
outputs: {y: N 1}
compute: |
  a[n, k, p, q] = conv_transpose(x, weight, bias)
  average[n, k] = mean(a[n, k, p, q] for p in P for q in Q)
  pixel[n, 0, 0] = logsumexp(average[n, k] + shift[k] for k in K)
  y[n, 0] = sum(pixel[n, i, j] for i in range(1) for j in range(1)) * 10
