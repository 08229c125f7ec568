inputs:
  x: N
outputs:
  y: N
compute: |
  t[n] = x[n]
    y[n] = t[n]

#> syntax_indented.yaml:7: syntax error: unexpected indent
#>         y[n] = t[n]
#>        ^
#>   fix: write it as Python would take it
