params:
  axis: {type: axis, of: x}
dims:
  O: {rank: axis}
  A: {at: axis}
inputs:
  x: O... A... I...
outputs:
  y: O... I...
compute: |
  y[o, i] = sum(x[o, a, i] for a in A) * axis

#> at_param_as_number.yaml:11: `axis` may name several axes, so it is no number
#>       y[o, i] = sum(x[o, a, i] for a in A) * axis
#>                                              ^^^^
#>   fix: use the dims at it
