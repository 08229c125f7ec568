params:
  mode: {type: choice, of: [plain, relu], default: rleu}
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> param_default_not_an_option.yaml:2: `rleu` is not one of the options
#>       mode: {type: choice, of: [plain, relu], default: rleu}
#>                                                        ^^^^
#>   fix: did you mean `relu`?
