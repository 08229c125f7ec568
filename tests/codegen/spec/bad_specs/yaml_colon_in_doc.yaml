doc: Note: this copies x.
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> yaml_colon_in_doc.yaml:1: invalid YAML: mapping values are not allowed here
#>     doc: Note: this copies x.
#>              ^
#>   fix: line up the keys of one level, and quote text that holds `: `, `#`, `?` or brackets
