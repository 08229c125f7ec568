# Derived by opsmith from the spec of tally. Do not edit.
name: tally_grad
doc: Gradients of tally with respect to x.
backward_of: tally
params:
  bins: {type: int, min: 0}
dims:
  V: bins
inputs:
  x: T
  keys: {shape: T, dtype: int, values: 0..V}
  drunning: {shape: T, default: 0}
  dtotals: {shape: V, default: 0}
outputs:
  dx: {shape: T, dtype: like x}
compute: |
  dx_sum[t] = sum(drunning[t2] for t2 in T if t <= t2)
  dx[t] = (dtotals[keys[t]] if 0 <= keys[t] and keys[t] < V else 0) + dx_sum[t]
