inputs:
  x: N
outputs:
  y: N
compute: |
  y[i] = x[i]

#> index_left_unknown.yaml:6: index `i` is not the lower-case name of a dim
#>       y[i] = x[i]
#>         ^
#>   fix: write `n`
