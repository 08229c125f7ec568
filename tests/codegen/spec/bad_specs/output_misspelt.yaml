inputs:
  x: N
outputs:
  result: N
compute: |
  reslut[n] = x[n]

#> output_misspelt.yaml:4: output `result` is never assigned
#>       result: N
#>       ^^^^^^
#>   fix: did you mean `result` where you assign `reslut`?
