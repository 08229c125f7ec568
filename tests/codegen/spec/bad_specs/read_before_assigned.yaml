inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = t[n]
  t[n] = x[n]

#> read_before_assigned.yaml:6: `t` is read before it is assigned
#>       y[n] = t[n]
#>              ^
#>   fix: assign it in an earlier statement
