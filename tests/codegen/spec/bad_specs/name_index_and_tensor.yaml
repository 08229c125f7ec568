inputs:
  w: W
outputs:
  y: W
compute: |
  y[w] = w[w]

#> name_index_and_tensor.yaml:6: index `w` has the name of a tensor
#>       y[w] = w[w]
#>         ^
#>   fix: rename one of them
