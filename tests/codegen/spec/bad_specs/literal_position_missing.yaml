inputs:
  x: N
outputs:
  y: N 2
compute: |
  y[n, 0] = x[n]

#> literal_position_missing.yaml:6: `y[n, 1]` is never assigned
#>       y[n, 0] = x[n]
#>       ^
#>   fix: give each position a statement
