params:
  axis: int
dims:
  O: {rank: axis}
  A: {at: axis}
inputs:
  x: O... A... I...
outputs:
  y: O... I...
compute: |
  y[o, i] = sum(x[o, a, i] for a in A)

#> at_no_axis.yaml:5: `axis` is not an axis param
#>       A: {at: axis}
#>               ^^^^
#>   fix: declare a param of type `axis`
