inputs: [x, w]
outputs:
  y: N
compute: y[n] = x[n]

#> inputs_listed.yaml:1: `inputs` must be a mapping
#>     inputs: [x, w]
#>     ^^^^^^
#>   fix: write `name: value` on each line
