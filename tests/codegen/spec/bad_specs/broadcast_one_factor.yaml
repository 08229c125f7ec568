dims: {G: 2}
inputs:
  x: {shape: (G K), broadcast: G}
outputs:
  y: (G K)
compute: |
  y[g, k] = x[g, k]

#> broadcast_one_factor.yaml:3: (G K) is one axis, which broadcasts as a whole
#>       x: {shape: (G K), broadcast: G}
#>                         ^^^^^^^^^
#>   fix: name all of its factors, or none
