inputs:
  x: N
outputs:
  y: N
compute:
  - y[n] = x[n]

#> compute_listed.yaml:5: `compute` is text
#>     compute:
#>     ^^^^^^^
#>   fix: write `compute: |`, then one statement on each line
