inputs:
  x: N
outputs:
  y: N
  z: N
compute: |
  y[n] = x[n]

#> output_never_assigned.yaml:5: output `z` is never assigned
#>       z: N
#>       ^
#>   fix: assign `z` in `compute`
