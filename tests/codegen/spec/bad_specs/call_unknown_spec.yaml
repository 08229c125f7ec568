inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[n, c] = sofmax(x)

#> call_unknown_spec.yaml:6: `sofmax` is not an operator of this folder, nor a shipped one
#>       y[n, c] = sofmax(x)
#>                 ^^^^^^
#>   fix: did you mean `softmax`?
