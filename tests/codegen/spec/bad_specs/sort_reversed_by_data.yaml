inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = sort((x[j] for j in N), reverse=x[n] > 0)[n]

#> sort_reversed_by_data.yaml:6: `reverse` depends on an index or a tensor
#>       y[n] = sort((x[j] for j in N), reverse=x[n] > 0)[n]
#>                                              ^^^^^^^^
#>   fix: use only params
