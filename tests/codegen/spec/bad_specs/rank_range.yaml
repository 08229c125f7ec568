dims:
  N: {rank: 3..1}
inputs:
  x: N...
outputs:
  y: N...
compute: |
  y[n] = x[n]

#> rank_range.yaml:2: `3..1` is not a range of ranks
#>       N: {rank: 3..1}
#>                 ^^^^
#>   fix: write `LOW..HIGH` with LOW <= HIGH <= 16
