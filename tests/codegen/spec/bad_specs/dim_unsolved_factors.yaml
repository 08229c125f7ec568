inputs:
  x: (G K)
outputs:
  y: G
compute: |
  y[g] = sum(x[g, k] for k in K)

#> dim_unsolved_factors.yaml:2: dim G cannot be solved from the required inputs and params
#>       x: (G K)
#>           ^
#>   fix: use it in the shape of a required input, or give it a `size` under `dims`
