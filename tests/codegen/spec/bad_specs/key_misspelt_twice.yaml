inputs:
  x: {shape: N, defualt: 0, dtpye: float}
outputs:
  y: N
compute: |
  y[n] = x[n]

#> key_misspelt_twice.yaml:2: unknown key `defualt`
#>       x: {shape: N, defualt: 0, dtpye: float}
#>                     ^^^^^^^
#>   fix: did you mean `default`?
