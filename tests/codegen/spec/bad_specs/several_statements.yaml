inputs:
  x: N
outputs:
  y: N
compute: |
  t[n] = x[n] + a
  u[n] = t[n] * 2
  y[n] = u[n] + exp(x[n], 2)
  v[n] = x[n, n]

#> several_statements.yaml:6: unknown name `a`
#>       t[n] = x[n] + a
#>                     ^
#>   fix: declare or assign it first
#> several_statements.yaml:9: `x` takes 1 index, got 2
#>       v[n] = x[n, n]
#>              ^
#>   fix: write `x[n]`
