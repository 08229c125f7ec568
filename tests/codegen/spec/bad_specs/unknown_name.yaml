params:
  eps: float
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n] + esp

#> unknown_name.yaml:8: unknown name `esp`
#>       y[n] = x[n] + esp
#>                     ^^^
#>   fix: did you mean `eps`?
