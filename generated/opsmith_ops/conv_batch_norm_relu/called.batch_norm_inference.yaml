doc: Normalises each channel by its running statistics.
params:
  eps: {type: float, default: 1e-5, min: 0, doc: added to the variance}
inputs:
  x: N C S...
  running_mean: C
  running_var: {shape: C, values: 0..4}
  weight: C
  bias: C
outputs:
  y: N C S...
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, y]
gradient: [x, weight, bias]
compute: |
  y[n, c, s] = (x[n, c, s] - running_mean[c]) * rsqrt(running_var[c] + eps) * weight[c] + bias[c]
examples:
  - inputs: {x: [[1, 8], [3, 0]], running_mean: [1, 4], running_var: [0, 3], weight: [2, 3], bias: [10, 20]}
    params: {eps: 1}
    outputs: {y: [[10, 26], [14, 14]]}
