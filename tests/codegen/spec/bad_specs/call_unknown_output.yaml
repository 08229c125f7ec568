inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[n, c] = layer_norm(x).z

#> call_unknown_output.yaml:6: layer_norm has no output `z`
#>       y[n, c] = layer_norm(x).z
#>                 ^^^^^^^^^^
#>   fix: use one of y, mean, rstd
