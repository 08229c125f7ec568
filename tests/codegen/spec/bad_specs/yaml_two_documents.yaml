inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
---
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> yaml_two_documents.yaml:8: a second document
#>     inputs:
#>     ^
#>   fix: give each spec its own file
