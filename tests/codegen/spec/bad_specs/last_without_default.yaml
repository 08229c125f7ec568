inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = last(x[j] for j in N if j <= n)

#> last_without_default.yaml:6: `last` takes a generator and a default
#>       y[n] = last(x[j] for j in N if j <= n)
#>              ^^^^
#>   fix: write `last((... for t in T if ...), default=...)`
