inputs:
  x: N
outputs:
  at: {shape: "", dtype: int}
gradient: [x]
compute: |
  at = argmax(x[n] for n in N)

#> gradient_no_float_output.yaml:5: gradient_no_float_output has no float output, so it has no gradient
#>     gradient: [x]
#>     ^^^^^^^^
#>   fix: remove `gradient`
