inputs:
  x: {shape: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> yaml_unclosed.yaml:2: invalid YAML: expected ',' or '}', but got ':' (while parsing a flow mapping)
#>       x: {shape: N
#>          ^
#>   fix: close this bracket or quote, and quote text inside that holds `,`, `: ` or `?`
