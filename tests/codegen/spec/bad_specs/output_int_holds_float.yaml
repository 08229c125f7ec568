inputs:
  x: N
outputs:
  y: {shape: N, dtype: int}
compute: |
  y[n] = x[n]

#> output_int_holds_float.yaml:6: int output `y` cannot hold a float
#>       y[n] = x[n]
#>              ^^^^
#>   fix: wrap it in `int(...)`
