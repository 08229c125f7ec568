inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
  y[n] = 2 * x[n]

#> output_assigned_twice.yaml:7: `y` is assigned twice
#>       y[n] = 2 * x[n]
#>       ^
#>   fix: assign a new name
