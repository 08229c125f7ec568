inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[n, c] = softmax(x, axs=1)

#> call_unknown_argument.yaml:6: softmax has no argument `axs`
#>       y[n, c] = softmax(x, axs=1)
#>                            ^^^^^
#>   fix: did you mean `axis`?
