doc: A convolution of a gated image.
dims: {P: H - R + 1, Q: V - S + 1}
inputs: {x: N C H V, gate: N C H V, w: K C R S}
outputs: {y: N K P Q}
narrow: [m]
compute: |
  m[n, c, h, v] = x[n, c, h, v] * sigmoid(gate[n, c, h, v])
  y[n, k, p, q] = sum(m[n, c, p + r, q + s] * w[k, c, r, s] for c in C for r in R for s in S)
