inputs:
  x: S...
outputs:
  y: S...
compute: |
  y[s] = softmax(x)

#> call_axis_in_group.yaml:6: `axis=-1` names no single axis of [S...]
#>       y[s] = softmax(x)
#>              ^^^^^^^
#>   fix: give that axis a dim of its own, as in `N... D`, and count from its side
