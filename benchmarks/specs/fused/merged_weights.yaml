doc: The sum of two weights.
inputs: {x: N I, w: O I, delta: O I}
outputs: {y: N O}
narrow: [merged]
compute: |
  merged[o, i] = w[o, i] + 0.5 * delta[o, i]
  y[n, o] = linear(x, merged)
