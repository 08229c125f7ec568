inputs:
  x: {shape: N, dtype: float8_e4m3fn}
outputs:
  y: N
gradient: [x]
compute: y[n] = x[n]

#> gradient_of_float8.yaml:5: `x` holds float8, which is too coarse for a gradient
#>     gradient: [x]
#>                ^
#>   fix: remove `x` from `gradient`
