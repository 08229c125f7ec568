inputs:
  x: N
outputs:
  y: N
compute:
  t[n] = x[n]
  y[n] = t[n]

#> compute_folded.yaml:5: syntax error: invalid syntax
#>     compute:
#>     ^^^^^^^
#>   fix: write `compute: |`, so that each statement keeps its own line
