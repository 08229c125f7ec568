doc: A matrix times the transpose of another.
inputs: {a: M K, b: N K}
outputs: {y: M N}
compute: |
  y[m, n] = sum(a[m, k] * b[n, k] for k in K)
