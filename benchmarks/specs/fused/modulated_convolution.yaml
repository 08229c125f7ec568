doc: A convolution whose channels each sample scales.
inputs: {x: N C H V, w: K C R S, style: N C}
outputs: {y: N K P Q}
narrow: [m]
compute: |
  m[n, c, h, v] = x[n, c, h, v] * style[n, c]
  y[n, k, p, q] = conv_forward(m, w)
