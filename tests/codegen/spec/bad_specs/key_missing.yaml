inputs:
  x: N
outputs:
  y: N

#> key_missing.yaml:1: missing key `compute`
#>     inputs:
#>     ^
#>   fix: add `compute:`
