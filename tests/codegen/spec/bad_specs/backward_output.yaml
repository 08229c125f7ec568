backward_of: bias_forward
inputs:
  dy: N C S...
outputs:
  db: C
compute: |
  db[c] = sum(dy[n, c, s] for n in N for s in S)

#> backward_output.yaml:5: `db` is not the gradient of a float input of bias_forward
#>       db: C
#>       ^^
#>   fix: map it, as in `backward_of: {operator: bias_forward, db: dx}`, or to `null` if it is no gradient
