inputs:
  b: B
outputs:
  y: B
compute: |
  y[i] = b[i]

#> index_left_named_as_tensor.yaml:6: index `i` is not the lower-case name of a dim
#>       y[i] = b[i]
#>         ^
#>   fix: write `b`, and rename the tensor or param of that name
