inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = np.exp(x[n])

#> python_attribute.yaml:6: `np.exp(x[n])` is not part of the spec language
#>       y[n] = np.exp(x[n])
#>              ^^^^^^^^^^^^
#>   fix: call a function by its bare name, with positional arguments
