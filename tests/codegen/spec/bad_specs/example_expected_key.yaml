inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
examples:
  - inputs: {x: [1]}
    expected: {y: [1]}

#> example_expected_key.yaml:9: unknown key `expected`
#>         expected: {y: [1]}
#>         ^^^^^^^^
#>   fix: use one of inputs, params, outputs
