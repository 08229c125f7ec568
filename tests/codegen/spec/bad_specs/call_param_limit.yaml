inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[n, c] = group_norm(x, groups=0).y

#> call_param_limit.yaml:6: `groups` of group_norm must be at least 1
#>       y[n, c] = group_norm(x, groups=0).y
#>                 ^^^^^^^^^^
#>   fix: change the call's arguments
