inputs:
  x: N
outputs:
  y: N
compute: |
  y[n + 1] = x[n]

#> index_left_expression.yaml:6: an index on the left side is the lower-case name of a dim
#>       y[n + 1] = x[n]
#>         ^^^^^
#>   fix: state a scatter as an equation: `sum(... if h == ...)`
