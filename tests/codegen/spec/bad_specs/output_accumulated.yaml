inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] += x[n]

#> output_accumulated.yaml:6: a statement assigns one name or defines a helper
#>       y[n] += x[n]
#>       ^^^^^^^^^^^^
#>   fix: write `name[indices] = ...` or `def name(...): return ...`; sum with `sum(... for i in I)`
