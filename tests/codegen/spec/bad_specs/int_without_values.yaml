inputs:
  x: {shape: N, dtype: int}
outputs:
  y: N
compute: |
  y[n] = x[n]

#> int_without_values.yaml:2: int input `x` needs `values`
#>       x: {shape: N, dtype: int}
#>       ^
#>   fix: add a range, such as `values: 0..N`
