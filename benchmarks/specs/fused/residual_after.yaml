doc: A scaled product that is added to a residual.
inputs: {x: N I, w: O I, gain: O, residual: N O}
outputs: {y: N O}
compute: |
  a[n, o] = linear(x, w)
  y[n, o] = residual[n, o] + gain[o] * a[n, o]
