inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
require:
  - x > 0

#> require_tensor.yaml:8: `x` is a tensor
#>       - x > 0
#>         ^
#>   fix: use only params and dims here
