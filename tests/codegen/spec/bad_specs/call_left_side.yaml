inputs:
  x: N C
outputs:
  y: N C
compute: |
  t[n] = softmax(x)
  y[n, c] = t[n]

#> call_left_side.yaml:6: the indices of `t` do not fit softmax's [O... A I...]
#>       t[n] = softmax(x)
#>              ^^^^^^^
#>   fix: write one for each of its axes or groups, of which this call has 2
