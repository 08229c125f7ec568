doc: A linear layer, added to its own scaled sigmoid.
inputs: {x: N I, weight: O I, bias: O}
outputs: {y: N O}
compute: |
  a[n, o] = linear(x, weight, bias)
  y[n, o] = sigmoid(a[n, o]) * 2 + a[n, o]
