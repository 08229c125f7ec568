inputs:
  x: N C
outputs:
  y: N
compute: |
  y[n] = sum(x[n, :])

#> index_slice.yaml:6: `sum` takes a generator
#>       y[n] = sum(x[n, :])
#>              ^^^
#>   fix: write `sum(... for i in I)`
