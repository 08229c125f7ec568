inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
overloads:
  int:
    outputs:
      y: {dtype: int}

#> overload_inherited.yaml:6: in overload `int`: int output `y` cannot hold a float
#>       y[n] = x[n]
#>              ^^^^
#>   fix: wrap it in `int(...)`
