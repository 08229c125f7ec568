params:
  axis: {type: axis, of: x}
dims:
  O: {rank: axis}
  A: {at: axis, rank: 2}
inputs:
  x: O... A... I...
outputs:
  y: O... I...
compute: |
  y[o, i] = sum(x[o, a, i] for a in A)

#> at_with_rank.yaml:5: A has one axis at each of `axis`, so its rank can only be a bool param
#>       A: {at: axis, rank: 2}
#>                           ^
#>   fix: remove `rank`
