inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = sum(x[i] for i in range(N))

#> range_of_a_dim.yaml:6: `range(N)` is not a dim
#>       y[n] = sum(x[i] for i in range(N))
#>                                ^^^^^^^^
#>   fix: write a dim's bare name, as in `for c in C`; declare other sizes under `dims`
