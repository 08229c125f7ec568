inputs:
  x: N C
outputs:
  y: N C
compute: |
  for c in C:
    t[n] = x[n, 0]
  y[n, c] = t[n]

#> loop_without_index.yaml:7: `t` stands in a loop, but has no index `c`
#>         t[n] = x[n, 0]
#>         ^
#>   fix: give it one, or move it out of the loop
