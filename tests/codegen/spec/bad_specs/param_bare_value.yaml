params:
  eps: 1e-5
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> param_bare_value.yaml:2: a param needs a type, not a bare value
#>       eps: 1e-5
#>       ^^^
#>   fix: write `{type: float, default: 1e-05}`
