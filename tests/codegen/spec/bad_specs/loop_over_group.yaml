inputs:
  x: S...
outputs:
  y: S...
compute: |
  for s in S:
    y[s] = x[s]

#> loop_over_group.yaml:6: S is a group, but a loop runs over one axis
#>       for s in S:
#>                ^
#>   fix: give the steps a dim
