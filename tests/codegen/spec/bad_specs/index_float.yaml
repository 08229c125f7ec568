inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n / 2]

#> index_float.yaml:6: index `n / 2` is a float
#>       y[n] = x[n / 2]
#>                ^^^^^
#>   fix: use `//`, or wrap it in `int(...)`
