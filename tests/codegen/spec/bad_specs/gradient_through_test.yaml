inputs:
  x: N
  limit: ""
outputs:
  y: N
gradient: [x, limit]
compute: |
  y[n] = x[n] if x[n] > limit else 0

#> gradient_through_test.yaml:6: `limit` has no gradient: `>` on line 8 makes the outputs constant between jumps
#>     gradient: [x, limit]
#>                   ^^^^^
#>   fix: remove `limit` from `gradient`
