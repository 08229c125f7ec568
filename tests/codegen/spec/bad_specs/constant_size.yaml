dims:
  D: 2 ** 62 * 4
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> constant_size.yaml:2: this integer does not fit in 64 bits
#>       D: 2 ** 62 * 4
#>          ^^^^^^^^^^^
#>   fix: write it with floats, as in `2.0`
