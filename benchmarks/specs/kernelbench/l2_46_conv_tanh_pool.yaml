doc: A convolution, tanh between two subtractions, and an average pooling.
inputs: {x: N C H W, weight: K C R S, bias: K}
outputs: {y: N K P1 Q1}
compute: |
  a[n, k, p, q] = conv_forward(x, weight, bias)
  b[n, k, p, q] = tanh(a[n, k, p, q] - 0.5) - 0.2
  y[n, k, p1, q1] = avg_pool(b, kernel_size=2)
