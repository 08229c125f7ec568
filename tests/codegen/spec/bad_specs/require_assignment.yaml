inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
require:
  - N = 3

#> require_assignment.yaml:8: expected one expression, got `N = 3`
#>       - N = 3
#>         ^
#>   fix: compare with `==`
