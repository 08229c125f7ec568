inputs:
  x: N 3...
outputs:
  y: N
compute: y[n] = 1

#> shape_number_as_group.yaml:2: the length 3 is one axis
#>       x: N 3...
#>            ^
#>   fix: declare `dims: {D: {size: 3}}`, and write `D...`
