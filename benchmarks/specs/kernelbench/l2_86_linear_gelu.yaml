doc: A linear layer, a division and GELU.
inputs: {x: N I, weight: O I, bias: O}
outputs: {y: N O}
compute: |
  a[n, o] = linear(x, weight, bias)
  y[n, o] = gelu(a[n, o] / 10)
