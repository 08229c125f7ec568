inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
examples:
  - inputs: {x: [1, 2]}
    outputs: {y: [1, 2, 3]}

#> example_output_shape.yaml:9: in this example, y: expected shape (2,), got (3,)
#>         outputs: {y: [1, 2, 3]}
#>                   ^
#>   fix: make the example a valid call, with outputs of the shapes that it gives
