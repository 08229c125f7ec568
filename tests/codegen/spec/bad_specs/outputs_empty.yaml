inputs:
  x: N
outputs: {}
compute: y[n] = x[n]

#> outputs_empty.yaml:3: `outputs` is empty
#>     outputs: {}
#>     ^^^^^^^
#>   fix: name at least one
