inputs:
  x: N
outputs:
  y: N
narrow: [x]
compute: |
  count[n] = int(x[n])
  hidden[n] = exp(x[n])
  y[n] = hidden[n] * count[n]

#> narrow_input.yaml:5: `x` is an input
#>     narrow: [x]
#>              ^
#>   fix: pass it in 16 bits, or name a temporary that copies it
