backward_of: {operator: bias_forward, db: dbais}
inputs:
  dy: N C S...
outputs:
  db: C
compute: |
  db[c] = sum(dy[n, c, s] for n in N for s in S)

#> backward_mapping_value.yaml:1: `dbais` is not the gradient of a float input of bias_forward
#>     backward_of: {operator: bias_forward, db: dbais}
#>                                               ^^^^^
#>   fix: did you mean `dbias`?
