inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
examples:
  - inputs: {xx: [1]}
    outputs: {y: [1]}

#> example_unknown_input.yaml:8: `xx` is not an input
#>       - inputs: {xx: [1]}
#>                  ^^
#>   fix: did you mean `x`?
