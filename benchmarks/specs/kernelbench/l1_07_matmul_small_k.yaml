doc: A matrix product whose sums are short.
inputs: {a: M K, b: K N}
outputs: {y: M N}
compute: |
  y[m, n] = bmm(a, b)
