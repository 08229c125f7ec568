inputs:
  x: N
outputs:
  y: N
narrow: [hiden]
compute: |
  count[n] = int(x[n])
  hidden[n] = exp(x[n])
  y[n] = hidden[n] * count[n]

#> narrow_unknown.yaml:5: `hiden` is not a temporary
#>     narrow: [hiden]
#>              ^^^^^
#>   fix: did you mean `hidden`?
