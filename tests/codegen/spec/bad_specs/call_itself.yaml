inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = call_itself(x)

#> call_itself.yaml:6: these calls go in a circle: call_itself -> call_itself
#>       y[n] = call_itself(x)
#>              ^^^^^^^^^^^
#>   fix: give this operator another name
