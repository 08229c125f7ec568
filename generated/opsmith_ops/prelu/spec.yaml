doc: |
  ReLU with a learnt slope below zero, shared by all channels or one for each.

  Unlike PyTorch: neither x nor the weight may be a scalar.
dims:
  W: {min: 1}
inputs:
  x: N (W K)? S...
  weight: W
outputs:
  y: N (W K)? S...
require:
  - {that: W == 1 or K == 1, else: weight must have one element or one for each channel}
layouts:
  channels_last: [x, y]
gradient: [x, weight]
compute: |
  y[n, w, k, s] = x[n, w, k, s] if x[n, w, k, s] > 0 else weight[w] * x[n, w, k, s]
examples:
  - inputs: {x: [[[-1, 5], [-3, 4]]], weight: [0.5, 2]}
    outputs: {y: [[[-0.5, 5], [-6, 4]]]}
