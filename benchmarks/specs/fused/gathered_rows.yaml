doc: An embedding before the product.
inputs:
  ids: {shape: N, dtype: int, values: 0..V}
  table: V I
  w: O I
outputs: {y: N O}
compute: |
  y[n, o] = sum(table[ids[n], i] * w[o, i] for i in I)
