inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n] ^ 2

#> python_caret.yaml:6: `x[n]` is a float, where an integer must stand
#>       y[n] = x[n] ^ 2
#>              ^^^^
#>   fix: write `**` for a power
