params:
  eps: {type: float, default: -1, min: 0}
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> param_default_below_min.yaml:2: default -1 is outside min and max
#>       eps: {type: float, default: -1, min: 0}
#>                          ^^^^^^^
#>   fix: change the default or the limit
