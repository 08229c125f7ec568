inputs:
  x: N
outputs:
  y: M
compute: |
  y[m] = 0

#> dim_unsolved.yaml:4: dim M cannot be solved from the required inputs and params
#>       y: M
#>          ^
#>   fix: use it in the shape of a required input, or give it a `size` under `dims`
