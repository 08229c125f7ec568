inputs:
  x: N, C
outputs:
  y: N
compute: |
  y[n] = x[n]

#> shape_commas.yaml:2: `N,` is not an axis of a shape
#>       x: N, C
#>          ^^
#>   fix: write dims like `N`, `S...`, `(G K)` or `C?`, with spaces between
