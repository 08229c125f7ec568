backward_of: {operator: bias_forward, size: S}
params:
  size: int
inputs:
  dy: N C S...
outputs:
  dbias: C
compute: |
  dbias[c] = sum(dy[n, c, s] for n in N for s in S)

#> backward_param_type.yaml:1: `size` is of type int, but `S` of bias_forward is a group
#>     backward_of: {operator: bias_forward, size: S}
#>                                                 ^
#>   fix: map `size` to another value under `backward_of`
