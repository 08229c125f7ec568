inputs:
  x: N
outputs:
  y: N
compute: |
  for n in N:
    y[n] = y[n + 1] + x[n]

#> loop_later_step.yaml:7: `y` is read at a later step
#>         y[n] = y[n + 1] + x[n]
#>                ^
#>   fix: read it at `n - 1`, or after the loop
