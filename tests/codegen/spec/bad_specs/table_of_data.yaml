inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = [1, x[n]][n % 2]

#> table_of_data.yaml:6: a table holds single numbers, of constants and params alone
#>       y[n] = [1, x[n]][n % 2]
#>                  ^^^^
#>   fix: choose among other values with `if`
