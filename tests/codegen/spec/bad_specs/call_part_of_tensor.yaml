inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[n, c] = swiglu(x, 2 * x)

#> call_part_of_tensor.yaml:6: `x` of swiglu takes a whole tensor or temporary
#>       y[n, c] = swiglu(x, 2 * x)
#>                           ^^^^^
#>   fix: assign the value to a name first, and pass that name
