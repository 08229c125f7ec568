doc: A convolution, a norm from saved statistics and a ReLU.
inputs: {x: N C H V, w: K C R S, centre: K, spread: K}
outputs: {y: N K P Q}
compute: |
  a[n, k, p, q] = conv_forward(x, w)
  y[n, k, p, q] = relu((a[n, k, p, q] - centre[k]) * rsqrt(spread[k] ** 2 + 1e-5))
