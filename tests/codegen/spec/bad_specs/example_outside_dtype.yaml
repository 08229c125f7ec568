inputs:
  x: {shape: N, dtype: int8}
outputs:
  y: N
compute: |
  y[n] = x[n]
examples:
  - inputs: {x: [1, 200]}
    outputs: {y: [1, 200]}

#> example_outside_dtype.yaml:8: in this example, x: expected values of int8, got ones from 1 to 200
#>       - inputs: {x: [1, 200]}
#>                  ^
#>   fix: make the example a valid call, with outputs of the shapes that it gives
