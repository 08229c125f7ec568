inputs:
  x: N
  ids: {shape: N, dtype: int, values: 0..N}
outputs:
  y: N
gradient: [x, ids]
compute: |
  y[n] = x[ids[n]]

#> gradient_of_int.yaml:6: `ids` holds ints, which have no gradient
#>     gradient: [x, ids]
#>                   ^^^
#>   fix: remove `ids` from `gradient`
