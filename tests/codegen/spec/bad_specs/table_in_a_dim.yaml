params:
  level: int
dims:
  M: "[1, 2][level]"
inputs:
  x: N
outputs:
  y: M
compute: y[m] = 1

#> table_in_a_dim.yaml:4: tables and random numbers belong in `compute`
#>       M: "[1, 2][level]"
#>           ^^^^^^^^^^^^^
#>   fix: choose with `if`
