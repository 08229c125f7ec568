params:
  mode: {type: choice, of: [zero, copy]}
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = 0 if mode == "zreo" else x[n]

#> choice_unknown_option.yaml:8: `zreo` is not an option of `mode`
#>       y[n] = 0 if mode == "zreo" else x[n]
#>                   ^^^^^^^^^^^^^^
#>   fix: did you mean `zero`?
