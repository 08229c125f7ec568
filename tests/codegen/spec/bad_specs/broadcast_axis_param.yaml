params:
  axis: {type: axis, of: x}
inputs:
  x: {shape: N, broadcast: true}
outputs:
  y: N
compute: |
  y[n] = x[n]

#> broadcast_axis_param.yaml:2: `x` broadcasts, so its axes have no fixed numbers
#>       axis: {type: axis, of: x}
#>                              ^
#>   fix: name an input that does not
