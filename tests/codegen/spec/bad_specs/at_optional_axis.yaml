params:
  axis: {type: axis, of: x}
dims:
  O: {rank: axis}
  A: {at: axis}
inputs:
  x: O... A... I?
outputs:
  y: O... I?
compute: |
  y[o, i] = sum(x[o, a, i] for a in A)

#> at_optional_axis.yaml:7: A lies at `axis`, so `x` must have all its axes
#>       x: O... A... I?
#>       ^
#>   fix: remove `broadcast` and `?`
