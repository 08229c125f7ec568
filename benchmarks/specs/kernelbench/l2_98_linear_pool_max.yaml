doc: A linear layer, an average pooling along each row, GELU, a scaling and each row's maximum.
inputs: {x: N I, weight: O I, bias: O}
outputs: {y: N}
compute: |
  a[n, o] = linear(x, weight, bias)
  pooled[n, p] = avg_pool(a, kernel_size=16)
  y[n] = max(gelu(pooled[n, p]) * 2 for p in P)
