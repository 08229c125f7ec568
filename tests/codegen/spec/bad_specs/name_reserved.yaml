inputs:
  out: N
outputs:
  y: N
compute: |
  y[n] = out[n]

#> name_reserved.yaml:2: `out` is reserved
#>       out: N
#>       ^^^
#>   fix: rename it, for example to `out_`
