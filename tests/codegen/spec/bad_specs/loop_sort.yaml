inputs:
  x: N C
outputs:
  y: N C
compute: |
  for n in N:
    y[n, c] = sort(y[n - 1, j] for j in C)[c]

#> loop_sort.yaml:7: a sort cannot depend on an earlier step of its loop
#>         y[n, c] = sort(y[n - 1, j] for j in C)[c]
#>                   ^^^^
#>   fix: use `max` or `argmax`
