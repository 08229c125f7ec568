doc: A 3-D transposed convolution, a gain between two leaky ReLUs, and a max pooling.
inputs: {x: N C D H W, weight: C K T R S, bias: K, gain: K}
outputs: {y: N K O1 P1 Q1}
compute: |
  def leaky(v): return v if v > 0 else 0.2 * v

  a[n, k, o, p, q] = conv_transpose(x, weight, bias, stride=2, pad_left=1, output_padding=1)
  b[n, k, o, p, q] = leaky(leaky(a[n, k, o, p, q]) * gain[k])
  y[n, k, o1, p1, q1] = max_pool(b, kernel_size=2).y
