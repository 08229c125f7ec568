inputs:
  x: N C
outputs:
  y: N
compute: |
  y[n] = sum(x[n, c] for c in range(C))

#> loop_over_range.yaml:6: `range(C)` is not a dim
#>       y[n] = sum(x[n, c] for c in range(C))
#>                                   ^^^^^^^^
#>   fix: write a dim's bare name, as in `for c in C`; declare other sizes under `dims`
