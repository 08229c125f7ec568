inputs:
  x: S...
outputs:
  y: S...
compute: |
  y[s] = uniform(0, s)

#> random_group.yaml:6: `s` is a group, but `uniform` takes single integers
#>       y[s] = uniform(0, s)
#>                         ^
#>   fix: make it one value with `flat(...)`
