inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = sort(x[j] for j in N)

#> sort_without_rank.yaml:6: `sort` needs a rank
#>       y[n] = sort(x[j] for j in N)
#>              ^^^^
#>   fix: write `sort(... for m in M)[k]`
