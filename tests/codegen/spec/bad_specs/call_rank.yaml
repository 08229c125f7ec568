inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = conv_forward(x, x)

#> call_rank.yaml:6: `x` has shape [N], which does not fit `x` of conv_forward: [N? (G C) H...]
#>       y[n] = conv_forward(x, x)
#>              ^^^^^^^^^^^^
#>   fix: give it a dim for each single axis there, and as many axes as the call needs
