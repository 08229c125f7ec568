inputs:
  x: N
  z: N
outputs:
  y: {shape: N, dtype: like x z}
compute: |
  y[n] = x[n] + z[n]

#> like_several_floats.yaml:5: `like` with several inputs needs integers, but `x` holds none
#>       y: {shape: N, dtype: like x z}
#>                                 ^
#>   fix: name one input
