inputs:
  x: N
outputs:
  y: N
compute: y[n] = x[n] + z[n]

#> compute_on_one_line.yaml:5: unknown name `z`
#>     compute: y[n] = x[n] + z[n]
#>                            ^
#>   fix: declare or assign it first
