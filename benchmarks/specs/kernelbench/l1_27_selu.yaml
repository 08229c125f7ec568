doc: The scaled exponential linear unit.
inputs: {x: N C}
outputs: {y: N C}
compute: |
  y[n, c] = 1.0507009873554805 * (x[n, c] if x[n, c] > 0 else 1.6732632423543772 * expm1(x[n, c]))
