inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[c, n] = x[n, c]

#> index_left_swapped.yaml:6: index `c` stands where `y` has dim N
#>       y[c, n] = x[n, c]
#>         ^
#>   fix: write `n`
