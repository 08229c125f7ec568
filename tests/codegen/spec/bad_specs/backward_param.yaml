backward_of: bias_forward
params:
  size: int
inputs:
  dy: N C S...
outputs:
  dbias: C
compute: |
  dbias[c] = sum(dy[n, c, s] for n in N for s in S)

#> backward_param.yaml:3: `size` is not a param of bias_forward
#>       size: int
#>       ^^^^
#>   fix: map it, as in `backward_of: {operator: bias_forward, size: EXPRESSION}`
