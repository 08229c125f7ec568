params:
  mode: {type: choice, of: [zero, copy]}
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = 0 if mode == zero else x[n]

#> choice_unquoted.yaml:8: unknown name `zero`
#>       y[n] = 0 if mode == zero else x[n]
#>                           ^^^^
#>   fix: put an option in quotes: `"zero"`
