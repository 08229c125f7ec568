inputs:
  x: N
outputs:
  y: N
compute: |
  def twice(v): return 2 * v
  y[n] = twice(x[n], 2)

#> helper_arguments.yaml:7: `twice` takes 1 argument, got 2
#>       y[n] = twice(x[n], 2)
#>              ^^^^^
#>   fix: pass 1
