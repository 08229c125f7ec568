params:
  step: int
dims:
  M: N // stpe
inputs:
  x: N
outputs:
  y: M
compute: |
  y[m] = x[m]

#> dim_unknown_name.yaml:4: unknown name `stpe`
#>       M: N // stpe
#>               ^^^^
#>   fix: did you mean `step`?
