doc: A convolution, a gain, leaky ReLU and GELU.
inputs: {x: N C H W, weight: K C R S, bias: K, gain: K}
outputs: {y: N K P Q}
compute: |
  def leaky(v): return v if v > 0 else 0.01 * v

  a[n, k, p, q] = conv_forward(x, weight, bias)
  y[n, k, p, q] = gelu(leaky(a[n, k, p, q] * gain[k]))
