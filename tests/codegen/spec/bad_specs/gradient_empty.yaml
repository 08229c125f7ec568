inputs:
  x: N
outputs:
  y: N
gradient: []
compute: |
  y[n] = x[n] * x[n]

#> gradient_empty.yaml:5: `gradient` is empty
#>     gradient: []
#>     ^^^^^^^^
#>   fix: name at least one
