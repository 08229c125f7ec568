name: ../elsewhere
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> name_is_a_path.yaml:1: `../elsewhere` cannot name an operator
#>     name: ../elsewhere
#>           ^^^^^^^^^^^^
#>   fix: set `name:` to ASCII letters, digits and underscores that start with a letter and are no keyword
