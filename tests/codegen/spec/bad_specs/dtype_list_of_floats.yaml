inputs:
  x: {shape: N, dtype: [int8, float]}
outputs:
  y: N
compute: |
  y[n] = x[n]

#> dtype_list_of_floats.yaml:2: a list of dtypes holds integer types of a certain width, not `float`
#>       x: {shape: N, dtype: [int8, float]}
#>                                   ^^^^^
#>   fix: list some of int8, uint8, int16, uint16, uint32, int32, int64
