doc: A gated input.
inputs: {x: N I, gate: N I, w: O I}
outputs: {y: N O}
narrow: [h]
compute: |
  h[n, i] = silu(gate[n, i]) * x[n, i]
  y[n, o] = sum(h[n, i] * w[o, i] for i in I)
