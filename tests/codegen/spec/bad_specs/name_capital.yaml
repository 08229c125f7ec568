inputs:
  X: N
outputs:
  y: N
compute: |
  y[n] = X[n]

#> name_capital.yaml:2: `X` starts with a capital, which only dims do
#>       X: N
#>       ^
#>   fix: write `x`
