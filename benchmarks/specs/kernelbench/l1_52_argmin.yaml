doc: Where the least value along the middle axis is.
inputs: {x: N A B}
outputs: {y: {shape: N B, dtype: int}}
compute: |
  y[n, b] = argmin(x[n, a, b] for a in A)
