doc: Adds one value to each channel.
inputs:
  x: N C S...
  bias: C
outputs:
  y: N C S...
layouts:
  channels_last: [x, y]
gradient: [x, bias]
compute: |
  y[n, c, s] = x[n, c, s] + bias[c]
examples:
  - inputs: {x: [[[1, 2], [3, 4]]], bias: [10, 20]}
    outputs: {y: [[[11, 12], [23, 24]]]}
