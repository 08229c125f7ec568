inputs:
  x: N
outputs:
  y: N
compute: |
  for n in N:
    y[n] = sum(y[j] for j in N if j < n)

#> loop_any_step.yaml:7: `y` is read at a step that is no literal distance from `n`
#>         y[n] = sum(y[j] for j in N if j < n)
#>                    ^
#>   fix: read it at `n - 1`, or after the loop
