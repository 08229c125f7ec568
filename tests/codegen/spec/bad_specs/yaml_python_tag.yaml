doc: !!python/object/apply:print [hello]
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]

#> yaml_python_tag.yaml:1: the YAML tag `tag:yaml.org,2002:python/object/apply:print` is not allowed
#>     doc: !!python/object/apply:print [hello]
#>          ^
#>   fix: remove the tag
