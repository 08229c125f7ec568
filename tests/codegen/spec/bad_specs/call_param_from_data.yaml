inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[n, c] = layer_norm(x, eps=x[0, 0]).y

#> call_param_from_data.yaml:6: `eps` of layer_norm is a param, and cannot depend on a tensor
#>       y[n, c] = layer_norm(x, eps=x[0, 0]).y
#>                                   ^^^^^^^
#>   fix: use only params and dims
