inputs:
  x: N
outputs:
  y: N
narrow: [hidden, hidden]
compute: |
  count[n] = int(x[n])
  hidden[n] = exp(x[n])
  y[n] = hidden[n] * count[n]

#> narrow_twice.yaml:5: `hidden` is listed twice
#>     narrow: [hidden, hidden]
#>                      ^^^^^^
#>   fix: remove one
