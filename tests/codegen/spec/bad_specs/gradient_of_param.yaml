params:
  scale: float
inputs:
  x: N
outputs:
  y: N
gradient: [x, scale]
compute: |
  y[n] = scale * x[n]

#> gradient_of_param.yaml:7: `scale` is a param, and only inputs have gradients
#>     gradient: [x, scale]
#>                   ^^^^^
#>   fix: make it an input of shape `""`
