inputs:
  x: N
outputs:
  y: N
narrow: [count]
compute: |
  count[n] = int(x[n])
  hidden[n] = exp(x[n])
  y[n] = hidden[n] * count[n]

#> narrow_int.yaml:5: `count` holds ints, which are never rounded
#>     narrow: [count]
#>              ^^^^^
#>   fix: remove `count` from `narrow`
