inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
examples:
  - outputs: {y: [1]}

#> example_missing_input.yaml:8: this example lacks the required input `x`
#>       - outputs: {y: [1]}
#>         ^
#>   fix: add `x:` under its `inputs`
