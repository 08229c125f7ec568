inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
overloads:
  twice:
    params: {by: float}
    compute: |
      y[n] = x[n] * bye

#> overload_compute.yaml:11: in overload `twice`: unknown name `bye`
#>           y[n] = x[n] * bye
#>                         ^^^
#>   fix: did you mean `by`?
