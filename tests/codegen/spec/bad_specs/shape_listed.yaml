inputs:
  x: [N, C]
outputs:
  y: N
compute: |
  y[n] = x[n]

#> shape_listed.yaml:2: a shape is a string of dims
#>       x: [N, C]
#>       ^
#>   fix: write it like `N C S...`, or `""` for a scalar
