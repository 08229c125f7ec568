inputs:
  x: N
outputs:
  y: N 2
compute: |
  y[n, 2] = x[n]

#> literal_position_outside.yaml:6: position 2 is outside an axis of length 2
#>       y[n, 2] = x[n]
#>            ^
#>   fix: count positions from 0
