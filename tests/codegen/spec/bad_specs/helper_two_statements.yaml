inputs:
  x: N
outputs:
  y: N
compute: |
  def twice(v):
      t = 2 * v
      return t
  y[n] = twice(x[n])

#> helper_two_statements.yaml:6: a helper has distinct plain arguments and one `return`
#>       def twice(v):
#>       ^^^^^^^^^^^^^
#>   fix: write `def twice(a, b): return ...`
