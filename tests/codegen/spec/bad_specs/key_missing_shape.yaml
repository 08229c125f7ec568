inputs:
  x: {dtype: float}
outputs:
  y: N
compute: |
  y[n] = x[n]

#> key_missing_shape.yaml:2: missing key `shape`
#>       x: {dtype: float}
#>       ^
#>   fix: add `shape:`
