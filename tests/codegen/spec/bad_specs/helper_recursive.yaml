inputs:
  x: N
outputs:
  y: N
compute: |
  def power(v, k): return v * power(v, k - 1)
  y[n] = power(x[n], 3)

#> helper_recursive.yaml:6: helper `power` is recursive
#>       def power(v, k): return v * power(v, k - 1)
#>                                   ^^^^^
#>   fix: a helper may call only earlier ones
