inputs:
  x: N
outputs:
  y: N
compute: |
  y[0] = 1

#> literal_position_of_a_dim.yaml:6: position 0 stands where `y` has dim N, whose length is no literal
#>       y[0] = 1
#>         ^
#>   fix: write `n`, and test it on the right side
