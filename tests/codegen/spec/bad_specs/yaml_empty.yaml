# Nothing yet.

#> yaml_empty.yaml:1: the spec is empty
#>     # Nothing yet.
#>     ^
#>   fix: write `inputs`, `outputs` and `compute`
