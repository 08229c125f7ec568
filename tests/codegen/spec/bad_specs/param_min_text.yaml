params:
  eps: {type: float, min: small}
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> param_min_text.yaml:2: expected a number, got `small`
#>       eps: {type: float, min: small}
#>                               ^^^^^
#>   fix: write a number, such as `0.5`
