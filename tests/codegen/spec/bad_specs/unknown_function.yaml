inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = sqr(x[n])

#> unknown_function.yaml:6: unknown function `sqr`
#>       y[n] = sqr(x[n])
#>              ^^^
#>   fix: did you mean `sqrt`?
