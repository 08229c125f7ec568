doc: Gradients of PReLU, with one slope shared by all channels or one for each.
backward_of: prelu
dims:
  W: {min: 1}
inputs:
  dy: N (W K)? S...
  x: N (W K)? S...
  weight: W
outputs:
  dx: N (W K)? S...
  dweight: {shape: W, dtype: like weight}
require:
  - {that: W == 1 or K == 1, else: weight must have one element or one for each channel}
layouts:
  channels_last: [dy, x, dx]
compute: |
  dx[n, w, k, s] = dy[n, w, k, s] if x[n, w, k, s] > 0 else weight[w] * dy[n, w, k, s]
  dweight[w] = sum(0 if x[n, w, k, s] > 0 else x[n, w, k, s] * dy[n, w, k, s]
                   for n in N for k in K for s in S)
examples:
  - inputs: {dy: [[[1, 2], [3, 4]]], x: [[[-1, 5], [-3, -4]]], weight: [0.5, 2]}
    outputs: {dx: [[[0.5, 2], [6, 8]]], dweight: [-1, -25]}
  # At x = 0 the slope applies.
  - inputs: {dy: [1, 2, 4], x: [-3, 0, 3], weight: [0.25]}
    outputs: {dx: [0.25, 0.5, 4], dweight: [-3]}
