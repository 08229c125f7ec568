inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[n, c] = activation(x, function="rilu")

#> call_param_type.yaml:6: `function` of activation takes one of "relu", "leaky_relu", "clipped_relu", "elu", "gelu", "gelu_tanh", "silu", "softplus", "sigmoid", "tanh"
#>       y[n, c] = activation(x, function="rilu")
#>                                        ^^^^^^
#>   fix: pass that
