inputs:
  x: N
ouputs:
  y: N
compute: |
  y[n] = x[n]

#> key_misspelt.yaml:3: unknown key `ouputs`
#>     ouputs:
#>     ^^^^^^
#>   fix: did you mean `outputs`?
