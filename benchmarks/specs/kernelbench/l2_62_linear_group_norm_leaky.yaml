doc: A linear layer, a group norm and leaky ReLU, added to itself.
inputs: {x: N I, weight: O I, bias: O, gain: O, shift: O}
outputs: {y: N O}
compute: |
  a[n, o] = linear(x, weight, bias)
  b[n, o] = group_norm(a, gain, shift, groups=512).y
  c[n, o] = activation(b, function="leaky_relu")
  y[n, o] = c[n, o] + c[n, o]
