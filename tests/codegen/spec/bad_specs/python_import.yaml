inputs:
  x: N
outputs:
  y: N
compute: |
  import math
  y[n] = x[n]

#> python_import.yaml:6: a statement assigns one name or defines a helper
#>       import math
#>       ^^^^^^^^^^^
#>   fix: write `name[indices] = ...` or `def name(...): return ...`; sum with `sum(... for i in I)`
