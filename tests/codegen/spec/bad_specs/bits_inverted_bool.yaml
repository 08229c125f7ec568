inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = 1 if ~(x[n] > 0) else 0

#> bits_inverted_bool.yaml:6: `~` of a bool gives -1 or -2, which both count as true
#>       y[n] = 1 if ~(x[n] > 0) else 0
#>                   ^^^^^^^^^^^
#>   fix: write `not`
