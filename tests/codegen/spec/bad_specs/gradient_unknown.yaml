inputs:
  weight: N
outputs:
  y: N
gradient: [weigth]
compute: |
  y[n] = weight[n] ** 2

#> gradient_unknown.yaml:5: `weigth` is not an input
#>     gradient: [weigth]
#>                ^^^^^^
#>   fix: did you mean `weight`?
