inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
examples:
  - inputs: {x: [1, 1/3]}
    outputs: {y: [1, 0.333]}

#> example_not_a_number.yaml:8: expected a number, nan or inf, got `1/3`
#>       - inputs: {x: [1, 1/3]}
#>                         ^^^
#>   fix: write a number, or nested lists of them such as `[[1, 2], [3, 4]]`
