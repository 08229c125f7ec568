inputs:
  x: N
outputs:
  y: N
gradient: [x, x]
compute: |
  y[n] = x[n] * x[n]

#> gradient_twice.yaml:5: `x` is listed twice
#>     gradient: [x, x]
#>                   ^
#>   fix: remove one
