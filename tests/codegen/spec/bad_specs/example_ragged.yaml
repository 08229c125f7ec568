inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
examples:
  - inputs: {x: [[1, 2], [3]]}
    outputs: {y: [1]}

#> example_ragged.yaml:8: this row has shape (1,), but the first has (2,)
#>       - inputs: {x: [[1, 2], [3]]}
#>                              ^
#>   fix: give all rows one length
