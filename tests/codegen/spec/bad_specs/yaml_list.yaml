- inputs
- outputs

#> yaml_list.yaml:1: expected a mapping
#>     - inputs
#>     ^
#>   fix: write `key: value` on each line
