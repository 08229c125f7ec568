doc: A linear layer, a group norm and a clamp.
inputs: {x: N I, weight: O I, bias: O, gain: O, shift: O}
outputs: {y: N O}
compute: |
  a[n, o] = linear(x, weight, bias)
  b[n, o] = group_norm(a, gain, shift, groups=16).y
  y[n, o] = clamp(b[n, o], -2, 2)
