inputs:
  x: N C
outputs:
  y: N C
compute: |
  y[n, c] = 2 * softmax(x)

#> call_within_expression.yaml:6: `softmax` takes a whole tensor here, as only a spec on the whole right side can
#>       y[n, c] = 2 * softmax(x)
#>                     ^^^^^^^^^^
#>   fix: give the call a statement of its own
