inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n] > 0 ? x[n] : 0

#> syntax_c_operator.yaml:6: syntax error: invalid syntax
#>       y[n] = x[n] > 0 ? x[n] : 0
#>                       ^
#>   fix: write it as Python would take it
