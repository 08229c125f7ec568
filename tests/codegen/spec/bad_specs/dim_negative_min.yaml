dims:
  N: {min: -1}
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> dim_negative_min.yaml:2: `dims.N.min` should be greater than or equal to 0
#>       N: {min: -1}
#>           ^^^
#>   fix: change its value
