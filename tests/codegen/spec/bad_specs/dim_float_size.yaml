dims:
  M: N / 2
inputs:
  x: N
outputs:
  y: M
compute: |
  y[m] = x[m]

#> dim_float_size.yaml:2: expected an integer, but `N / 2` is of type float
#>       M: N / 2
#>          ^^^^^
#>   fix: use `//`, or wrap it in `int(...)`
