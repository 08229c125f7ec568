doc: A matrix product.
inputs: {a: M K, b: K N}
outputs: {y: M N}
compute: |
  y[m, n] = bmm(a, b)
