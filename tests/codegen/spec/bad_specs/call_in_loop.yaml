inputs:
  x: N
outputs:
  y: N
compute: |
  for n in N:
    y[n] = softmax(x)

#> call_in_loop.yaml:7: a spec takes whole tensors, so it cannot be called in a loop
#>         y[n] = softmax(x)
#>                ^^^^^^^
#>   fix: write its step out
