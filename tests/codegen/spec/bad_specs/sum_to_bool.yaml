inputs:
  x: {shape: N, broadcast: true}
outputs:
  y: {shape: N, sum_to: x, dtype: bool}
compute: |
  y[n] = x[n] > 0

#> sum_to_bool.yaml:4: a bool output cannot hold a sum
#>       y: {shape: N, sum_to: x, dtype: bool}
#>                     ^^^^^^
#>   fix: give it `dtype: int`
