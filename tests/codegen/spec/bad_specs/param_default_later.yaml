params:
  low: {type: int, default: high}
  high: int
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> param_default_later.yaml:2: `high` is not an earlier param
#>       low: {type: int, default: high}
#>                                 ^^^^
#>   fix: declare it higher up
