doc: Stands for a scan, a scatter and a derived gradient in a stored package.
params:
  bins: {type: int, min: 0}
dims:
  V: bins
inputs:
  x: T
  keys: {shape: T, dtype: int, values: 0..V}
outputs:
  running: T
  totals: V
gradient: [x]
compute: |
  running[t] = sum(x[j] for j in T if j <= t)
  totals[v] = sum(x[t] for t in T if keys[t] == v)
