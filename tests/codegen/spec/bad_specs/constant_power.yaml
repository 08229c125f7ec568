inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n] + 9 ** 9 ** 9

#> constant_power.yaml:6: this integer does not fit in 64 bits
#>       y[n] = x[n] + 9 ** 9 ** 9
#>                     ^^^^^^^^^^^
#>   fix: write it with floats, as in `2.0`
