inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[n, c] = group_norm(x).y

#> call_missing_param.yaml:6: group_norm needs `groups`
#>       y[n, c] = group_norm(x).y
#>                 ^^^^^^^^^^
#>   fix: pass `groups=...`
