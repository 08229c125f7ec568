inputs:
  x: n
outputs:
  y: N
compute: |
  y[n] = x[n]

#> shape_lower_case.yaml:2: dim `n` must start with a capital
#>       x: n
#>          ^
#>   fix: write `N`
