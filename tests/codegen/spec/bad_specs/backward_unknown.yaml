backward_of: bias_froward
inputs:
  dy: N C S...
outputs:
  dbias: C
compute: |
  dbias[c] = sum(dy[n, c, s] for n in N for s in S)

#> backward_unknown.yaml:1: `bias_froward` is not an operator of this folder, nor a shipped one
#>     backward_of: bias_froward
#>                  ^^^^^^^^^^^^
#>   fix: did you mean `bias_forward`?
