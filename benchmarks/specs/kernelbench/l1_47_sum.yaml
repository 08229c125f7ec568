doc: The sum along the middle axis, which is kept.
inputs: {x: N A B}
outputs: {y: N 1 B}
compute: |
  y[n, 0, b] = sum(x[n, a, b] for a in A)
