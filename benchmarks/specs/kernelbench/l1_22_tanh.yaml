doc: The hyperbolic tangent of each element.
inputs: {x: N C}
outputs: {y: N C}
compute: |
  y[n, c] = tanh(x[n, c])
