inputs:
  x: N C
outputs:
  y: N
compute: |
  y[n] = x[n]

#> index_count.yaml:6: `x` takes 2 indices, got 1
#>       y[n] = x[n]
#>              ^
#>   fix: write `x[n, c]`
