doc: A convolution, tanh, a scaling, a shift and a max pooling.
inputs: {x: N C H W, weight: K C R S, bias: K, shift: K}
outputs: {y: N K P1 Q1}
compute: |
  a[n, k, p, q] = conv_forward(x, weight, bias)
  b[n, k, p, q] = tanh(a[n, k, p, q]) * 2 + shift[k]
  y[n, k, p1, q1] = max_pool(b, kernel_size=4).y
