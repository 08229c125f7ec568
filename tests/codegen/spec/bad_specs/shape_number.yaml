inputs:
  x: N 3
outputs:
  y: N
compute: |
  y[n] = x[n]

#> shape_number.yaml:2: a shape holds dims, not the number 3
#>       x: N 3
#>            ^
#>   fix: declare `dims: {D: 3}`
