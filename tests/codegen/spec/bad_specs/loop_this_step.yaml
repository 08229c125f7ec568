inputs:
  x: N
outputs:
  y: N
compute: |
  for n in N:
    t[n] = y[n]
    y[n] = t[n - 1]

#> loop_this_step.yaml:7: `y` is read at this step before it is assigned
#>         t[n] = y[n]
#>                ^
#>   fix: read it at `n - 1`, or assign it higher up
