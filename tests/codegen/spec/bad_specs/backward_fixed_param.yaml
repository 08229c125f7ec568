backward_of: {operator: conv_forward, with: {activation: rleu}}
inputs:
  dy: N C S...
outputs:
  dbias: C
compute: |
  dbias[c] = sum(dy[n, c, s] for n in N for s in S)

#> backward_fixed_param.yaml:1: `rleu` is not an option of `activation`
#>     backward_of: {operator: conv_forward, with: {activation: rleu}}
#>                                                              ^^^^
#>   fix: did you mean `relu`?
