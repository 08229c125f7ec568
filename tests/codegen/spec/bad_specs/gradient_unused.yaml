inputs:
  x: N
  z: N
outputs:
  y: N
gradient: [x, z]
compute: |
  y[n] = x[n] * x[n]

#> gradient_unused.yaml:6: `z` has no gradient: no float output depends on it
#>     gradient: [x, z]
#>                   ^
#>   fix: remove `z` from `gradient`
