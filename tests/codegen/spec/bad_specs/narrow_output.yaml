inputs:
  x: N
outputs:
  y: N
narrow: [y]
compute: |
  count[n] = int(x[n])
  hidden[n] = exp(x[n])
  y[n] = hidden[n] * count[n]

#> narrow_output.yaml:5: `y` is an output
#>     narrow: [y]
#>              ^
#>   fix: name a temporary, and copy that to `y`
