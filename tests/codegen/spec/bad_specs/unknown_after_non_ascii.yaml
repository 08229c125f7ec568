params:
  β: float
inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = β * x[n] + γ

#> unknown_after_non_ascii.yaml:8: unknown name `γ`
#>       y[n] = β * x[n] + γ
#>                         ^
#>   fix: declare or assign it first
