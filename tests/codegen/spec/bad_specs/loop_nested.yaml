inputs:
  x: N C
outputs:
  y: N C
compute: |
  for n in N:
    for c in C:
      y[n, c] = 1

#> loop_nested.yaml:7: loops do not nest
#>         for c in C:
#>             ^
#>   fix: put the inner index on the left side
