inputs:
  x: N C
outputs:
  y: N
compute: |
  y[n] = x[n, c]

#> index_free.yaml:6: free index `c`
#>       y[n] = x[n, c]
#>                   ^
#>   fix: put it on the left side, or reduce over it with `for c in C`
