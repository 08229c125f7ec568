doc: A convolution, a group norm and SiLU, as calls of the shipped specs.
inputs: {x: N C H W, w: K C R S, gain: K}
outputs: {y: N K P Q}
compute: |
  a[n, k, p, q] = conv_forward(x, w, pad_left=1)
  b[n, k, p, q] = group_norm(a, gain, groups=8).y
  y[n, k, p, q] = silu(b[n, k, p, q])
