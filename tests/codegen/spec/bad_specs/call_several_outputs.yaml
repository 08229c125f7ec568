inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[n, c] = layer_norm(x)

#> call_several_outputs.yaml:6: layer_norm has several outputs
#>       y[n, c] = layer_norm(x)
#>                 ^^^^^^^^^^
#>   fix: put one of .y, .mean, .rstd after the call
