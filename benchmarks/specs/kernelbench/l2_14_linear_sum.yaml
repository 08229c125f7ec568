doc: A matrix product, a division, the sum of each row and a scaling.
inputs: {x: N I, weight: O I}
outputs: {y: N 1}
compute: |
  a[n, o] = linear(x, weight)
  y[n, 0] = sum(a[n, o] / 2 for o in O) * 1.5
