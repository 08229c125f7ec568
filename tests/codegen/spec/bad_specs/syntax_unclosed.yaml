inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = exp(x[n]

#> syntax_unclosed.yaml:6: syntax error: '(' was never closed
#>       y[n] = exp(x[n]
#>                 ^
#>   fix: write it as Python would take it
