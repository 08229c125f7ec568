inputs:
  x: N
outputs:
  y: N
gradient: [x]
compute: |
  scaled[n] = 4 * x[n]
  y[n] = round(scaled[n]) / 4

#> gradient_through_round.yaml:5: `x` has no gradient: `round` on line 8 makes the outputs constant between jumps
#>     gradient: [x]
#>                ^
#>   fix: remove `x` from `gradient`
