inputs:
  x: N
outputs:
  y: N
compute: |
  def even(v): return odd(v)
  def odd(v): return even(v)
  y[n] = odd(x[n])

#> helper_mutual.yaml:6: unknown function `odd`
#>       def even(v): return odd(v)
#>                           ^^^
#>   fix: define it first, with `def odd(...): return ...`
