params:
  axis: {type: axis, of: x}
dims:
  O: {rank: 1}
  A: {at: axis}
inputs:
  x: O... A... I...
outputs:
  y: O... I...
compute: |
  y[o, i] = sum(x[o, a, i] for a in A)

#> at_place.yaml:7: A lies at `axis`, so it must follow just the group of the axes before that
#>       x: O... A... I...
#>               ^
#>   fix: write `O... A...`, and declare `O: {rank: axis}`
