doc: A 3-D transposed convolution, a scaling, an average pooling, a shift and a second scaling.
inputs: {x: N C D H W, weight: C K T R S, bias: K, first: "", shift: K, second: ""}
outputs: {y: N K O1 P1 Q1}
compute: |
  a[n, k, o, p, q] = conv_transpose(x, weight, bias, stride=2, pad_left=1)
  b[n, k, o, p, q] = a[n, k, o, p, q] * first
  pooled[n, k, o1, p1, q1] = avg_pool(b, kernel_size=2)
  y[n, k, o1, p1, q1] = (pooled[n, k, o1, p1, q1] + shift[k]) * second
