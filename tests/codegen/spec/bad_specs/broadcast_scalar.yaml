inputs:
  x: {shape: "", broadcast: true}
outputs:
  y: ""
compute: |
  y = x

#> broadcast_scalar.yaml:2: `x` is a scalar, and has no axes to broadcast
#>       x: {shape: "", broadcast: true}
#>                      ^^^^^^^^^
#>   fix: remove it
