doc: A linear layer, a second bias, a clamp, Mish and a group norm.
inputs: {x: N I, weight: O I, bias: O, extra: O, gain: O, shift: O}
outputs: {y: N O}
compute: |
  a[n, o] = linear(x, weight, bias)
  b[n, o] = mish(clamp(a[n, o] + extra[o], -1, 1))
  y[n, o] = group_norm(b, gain, shift, groups=256).y
