inputs:
  x: {shape: N, dtype: float32}
outputs:
  y: N
compute: |
  y[n] = x[n]

#> dtype_width.yaml:2: `float32` is not a dtype of a spec
#>       x: {shape: N, dtype: float32}
#>                            ^^^^^^^
#>   fix: write float, acc, int, bool, float8_e4m3fn, float8_e5m2, int8, uint8, int16, uint16, uint32 or, for an output, `like INPUT`; each call chooses the width of a float
