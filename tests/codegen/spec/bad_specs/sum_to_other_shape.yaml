inputs:
  x: {shape: N M, broadcast: true}
outputs:
  y: {shape: N, sum_to: x}
compute: |
  y[n] = x[n, 0]

#> sum_to_other_shape.yaml:4: `y` is summed to `x`, so it must be declared with the same shape
#>       y: {shape: N, sum_to: x}
#>           ^^^^^
#>   fix: write `N M`
