dims:
  A: {rank: B}
  B: {rank: A}
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> rank_cycle.yaml:2: the rank of A depends on itself
#>       A: {rank: B}
#>           ^^^^
#>   fix: give one of them a range, such as `rank: 1..3`
