inputs:
  x: N
outputs:
  x: N
compute: |
  x[n] = x[n]

#> name_input_and_output.yaml:4: `x` is in both inputs and outputs
#>       x: N
#>       ^
#>   fix: rename one; callers write in place with `out`
