inputs:
  x: A... B...
outputs:
  y: A...
compute: |
  y[a] = sum(x[a, b] for b in B)

#> dim_two_open_groups.yaml:2: dim A cannot be solved from the required inputs and params
#>       x: A... B...
#>          ^
#>   fix: use it in the shape of a required input, or give it a `rank` under `dims`
