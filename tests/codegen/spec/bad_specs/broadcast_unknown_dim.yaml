inputs:
  x: {shape: N, broadcast: M}
outputs:
  y: N
compute: |
  y[n] = x[n]

#> broadcast_unknown_dim.yaml:2: M is not in the shape of `x`
#>       x: {shape: N, broadcast: M}
#>                                ^
#>   fix: name some of its dims, or write `true` for all
