inputs:
  x: N
outputs:
  y: N
associative: true
compute: |
  y[n] = x[n]

#> associative.yaml:5: an associative operator has two inputs and one output
#>     associative: true
#>     ^^^^^^^^^^^
#>   fix: remove `associative`
