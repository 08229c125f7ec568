inputs:
  x: N
outputs:
  y: {shape: N, dtype: like xx}
compute: |
  y[n] = x[n]

#> dtype_like_unknown.yaml:4: `xx` is not an input
#>       y: {shape: N, dtype: like xx}
#>                                 ^^
#>   fix: did you mean `x`?
