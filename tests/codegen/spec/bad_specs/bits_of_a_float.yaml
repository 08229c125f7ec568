inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n] & 1

#> bits_of_a_float.yaml:6: `x[n]` is a float, where an integer must stand
#>       y[n] = x[n] & 1
#>              ^^^^
#>   fix: wrap it in `int(...)`
