inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n] ^ 2

#> python_caret.yaml:6: `x[n] ^ 2` is not part of the spec language
#>       y[n] = x[n] ^ 2
#>              ^^^^^^^^
#>   fix: the operators are + - * / // % **, `and` and `or`
