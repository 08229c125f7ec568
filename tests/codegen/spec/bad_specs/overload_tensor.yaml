inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
overloads:
  int:
    inputs:
      x: {dtype: int}

#> overload_tensor.yaml:10: in overload `int`: int input `x` needs `values`
#>           x: {dtype: int}
#>           ^
#>   fix: add a range, such as `values: 0..N`
