inputs:
  x: N
  x: N C
outputs:
  y: N
compute: |
  y[n] = x[n]

#> key_repeated.yaml:3: repeated key `x`
#>       x: N C
#>       ^
#>   fix: remove or rename one; the first is on line 2
