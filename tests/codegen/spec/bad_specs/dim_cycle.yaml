dims:
  A: B + 1
  B: A - 1
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> dim_cycle.yaml:2: dim A cannot be solved from the required inputs and params
#>       A: B + 1
#>       ^
#>   fix: give it a size that does not depend on itself, or on other dims that cannot be solved
