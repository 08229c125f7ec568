inputs:
  x: N
outputs:
  y: N 2
compute: |
  y[n, 0] = x[n]
  y[n, 0] = 1

#> literal_position_twice.yaml:7: this position of `y` is assigned twice
#>       y[n, 0] = 1
#>       ^
#>   fix: assign each once
