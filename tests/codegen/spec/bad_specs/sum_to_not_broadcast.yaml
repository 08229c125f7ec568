inputs:
  x: N
outputs:
  y: {shape: N, sum_to: x}
compute: |
  y[n] = x[n]

#> sum_to_not_broadcast.yaml:4: `x` does not broadcast
#>       y: {shape: N, sum_to: x}
#>                             ^
#>   fix: give `x` the key `broadcast: true`, or remove `sum_to`
