params:
  eps: flaot
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> param_type.yaml:2: unknown type `flaot`
#>       eps: flaot
#>            ^^^^^
#>   fix: did you mean `float`?
