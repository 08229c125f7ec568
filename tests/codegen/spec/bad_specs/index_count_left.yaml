inputs:
  x: N
outputs:
  y: N
compute: |
  y = x[n]

#> index_count_left.yaml:6: `y` takes 1 index, got 0
#>       y = x[n]
#>       ^
#>   fix: write `y[n]`
