inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = normal(0.5, n)

#> random_float_seed.yaml:6: `0.5` is a float, where an integer must stand
#>       y[n] = normal(0.5, n)
#>                     ^^^
#>   fix: wrap it in `int(...)`
