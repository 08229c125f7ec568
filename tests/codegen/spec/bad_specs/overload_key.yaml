inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
overloads:
  int:
    input: {x: {dtype: int}}

#> overload_key.yaml:9: unknown key `input`
#>         input: {x: {dtype: int}}
#>         ^^^^^
#>   fix: did you mean `inputs`?
