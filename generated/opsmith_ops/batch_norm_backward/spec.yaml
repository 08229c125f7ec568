doc: Gradients of batch_norm, from the mean and rstd that it saved.
inputs:
  dy: N C S...
  x: N C S...
  mean: C
  rstd: {shape: C, values: 0.5..2}
  weight: C
outputs:
  dx: N C S...
  dweight: {shape: C, dtype: like weight}
  dbias: {shape: C, dtype: like weight}
affine: {scale: weight}
layouts:
  channels_last: [dy, x, dx]
backward_of: batch_norm
compute: |
  xhat[n, c, s] = (x[n, c, s] - mean[c]) * rstd[c]
  dweight[c] = sum(dy[n, c, s] * xhat[n, c, s] for n in N for s in S)
  dbias[c] = sum(dy[n, c, s] for n in N for s in S)
  dx[n, c, s] = weight[c] * rstd[c] * (
      dy[n, c, s] - (dbias[c] + xhat[n, c, s] * dweight[c]) * (1 / (N * size(S))))
examples:
  # x normalises to [-1, -1, 1, 1].
  - inputs: {dy: [[[4, 2]], [[6, -4]]], x: [[[1, 1]], [[5, 5]]], mean: [3], rstd: [0.5], weight: [2]}
    outputs: {dx: [[[1, -1]], [[5, -5]]], dweight: [-4], dbias: [8]}
