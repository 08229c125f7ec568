inputs:
  x: {shape: N, broadcast: 1}
outputs:
  y: N
compute: |
  y[n] = x[n]

#> broadcast_number.yaml:2: `broadcast` is true, or names dims
#>       x: {shape: N, broadcast: 1}
#>                     ^^^^^^^^^
#>   fix: write `true`, `B` or `[B, H]`
