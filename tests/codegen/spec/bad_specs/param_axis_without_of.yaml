params:
  axis: {type: axis}
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> param_axis_without_of.yaml:2: a param of type axis needs `of`
#>       axis: {type: axis}
#>       ^^^^
#>   fix: add `of: INPUT`
