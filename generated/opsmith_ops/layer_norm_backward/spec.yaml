doc: Gradients of layer_norm, from the mean and rstd that it saved.
backward_of: layer_norm
params:
  axis: {type: axis, of: x, default: -1, doc: first axis that is normalised}
dims:
  O: {rank: axis}
  I: {rank: 1..6}
inputs:
  dy: {shape: O... I..., default: 0}
  x: O... I...
  mean: O...
  rstd: {shape: O..., values: 0.5..2}
  weight: I...
outputs:
  dx: O... I...
  dweight: {shape: I..., dtype: like weight}
  dbias: {shape: I..., dtype: like weight}
affine: {scale: weight}
layouts:
  channels_last: [dy, x, dx]
compute: |
  xhat[o, i] = (x[o, i] - mean[o]) * rstd[o]
  g[o, i] = dy[o, i] * weight[i]
  g_mean[o] = mean(g[o, i] for i in I)
  g_along[o] = mean(g[o, i] * xhat[o, i] for i in I)
  dx[o, i] = rstd[o] * (g[o, i] - g_mean[o] - xhat[o, i] * g_along[o])
  dweight[i] = sum(dy[o, i] * xhat[o, i] for o in O)
  dbias[i] = sum(dy[o, i] for o in O)
examples:
  # x normalises to [-1, -1, 1, 1].
  - inputs: {dy: [[1, 2, 3, 4]], x: [[1, 1, 5, 5]], mean: [3], rstd: [0.5], weight: [4, 1, 2, -1]}
    outputs: {dx: [[0.5, -0.5, 2.5, -2.5]], dweight: [-1, -2, 3, 4], dbias: [1, 2, 3, 4]}
