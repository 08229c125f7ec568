inputs:
	x: N

#> yaml_tab.yaml:2: invalid YAML: found character '\t' that cannot start any token (while scanning for the next token)
#>      x: N
#>     ^
#>   fix: indent with spaces, not tabs
