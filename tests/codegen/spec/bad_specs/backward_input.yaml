backward_of: bias_forward
inputs:
  grad: N C S...
outputs:
  dbias: C
compute: |
  dbias[c] = sum(grad[n, c, s] for n in N for s in S)

#> backward_input.yaml:3: `grad` is not a tensor of bias_forward or the gradient of a float output
#>       grad: N C S...
#>       ^^^^
#>   fix: map it, as in `backward_of: {operator: bias_forward, grad: dy}`
