inputs:
  x: N...
outputs:
  y: N
compute: |
  y[n] = x[n]

#> shape_group_and_axis.yaml:4: N is used both as a group and as one axis
#>       y: N
#>          ^
#>   fix: write `N...` everywhere or nowhere
