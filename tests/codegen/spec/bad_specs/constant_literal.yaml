params:
  count: {type: int, max: 99999999999999999999}
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> constant_literal.yaml:2: `99999999999999999999` is not an integer of 64 bits
#>       count: {type: int, max: 99999999999999999999}
#>                               ^^^^^^^^^^^^^^^^^^^^
#>   fix: write a large number like `1e30`, and put text in quotes
