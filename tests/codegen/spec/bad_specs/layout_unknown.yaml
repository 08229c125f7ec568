inputs:
  x: N
outputs:
  y: N
compute: |
  y[n] = x[n]
layouts:
  channel_last: [x, y]

#> layout_unknown.yaml:8: unknown key `channel_last`
#>       channel_last: [x, y]
#>       ^^^^^^^^^^^^
#>   fix: did you mean `channels_last`?
