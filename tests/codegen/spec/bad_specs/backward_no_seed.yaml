backward_of: bias_forward
inputs:
  x: N C S...
outputs:
  dbias: C
compute: |
  dbias[c] = sum(x[n, c, s] for n in N for s in S)

#> backward_no_seed.yaml:1: no input of backward_no_seed takes the gradient of an output of bias_forward
#>     backward_of: bias_forward
#>     ^^^^^^^^^^^
#>   fix: name one `d<name>`, or map it under `backward_of`
