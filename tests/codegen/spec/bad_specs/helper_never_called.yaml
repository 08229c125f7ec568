inputs:
  x: N
outputs:
  y: N
compute: |
  def scaled(value): return 2 * valeu
  y[n] = x[n]

#> helper_never_called.yaml:6: unknown name `valeu`
#>       def scaled(value): return 2 * valeu
#>                                     ^^^^^
#>   fix: did you mean `value`?
