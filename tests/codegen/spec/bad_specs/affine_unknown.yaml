inputs:
  x: N
  weight: N
outputs:
  y: N
compute: |
  y[n] = x[n]
affine: {scale: weigth}

#> affine_unknown.yaml:8: `weigth` is not an input
#>     affine: {scale: weigth}
#>                     ^^^^^^
#>   fix: did you mean `weight`?
