doc: A linear layer that is scaled, doubled and clamped, then each row's logsumexp times its Mish.
inputs: {x: N I, weight: O I, bias: O}
outputs: {y: N 1}
compute: |
  a[n, o] = linear(x, weight, bias)
  scaled[n, o] = a[n, o] * 2
  total[n] = logsumexp(clamp(scaled[n, o] + scaled[n, o], -10, 10) for o in O)
  y[n, 0] = total[n] * mish(total[n])
