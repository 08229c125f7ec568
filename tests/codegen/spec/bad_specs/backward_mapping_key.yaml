backward_of: {operator: bias_forward, dbais: dbias}
inputs:
  dy: N C S...
outputs:
  dbias: C
compute: |
  dbias[c] = sum(dy[n, c, s] for n in N for s in S)

#> backward_mapping_key.yaml:1: `dbais` is not a tensor or param of backward_mapping_key
#>     backward_of: {operator: bias_forward, dbais: dbias}
#>                                           ^^^^^
#>   fix: did you mean `dbias`?
