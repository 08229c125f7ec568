doc: Gradients of group_norm, from the mean and rstd that it saved.
params:
  groups: {type: int, min: 1, doc: number of groups of channels}
dims:
  G: groups
inputs:
  dy: N (G K) S...
  x: N (G K) S...
  mean: N G
  rstd: {shape: N G, values: 0.5..2}
  weight: (G K)
outputs:
  dx: N (G K) S...
  dweight: {shape: (G K), dtype: like weight}
  dbias: {shape: (G K), dtype: like weight}
affine: {scale: weight}
layouts:
  channels_last: [dy, x, dx]
backward_of: group_norm
compute: |
  xhat[n, g, k, s] = (x[n, g, k, s] - mean[n, g]) * rstd[n, g]
  dy_sum[n, g, k] = sum(dy[n, g, k, s] for s in S)
  dy_along[n, g, k] = sum(dy[n, g, k, s] * xhat[n, g, k, s] for s in S)
  g_mean[n, g] = mean(dy_sum[n, g, k] * weight[g, k] for k in K) / size(S)
  g_along[n, g] = mean(dy_along[n, g, k] * weight[g, k] for k in K) / size(S)
  dx[n, g, k, s] = rstd[n, g] * (
      dy[n, g, k, s] * weight[g, k] - g_mean[n, g] - xhat[n, g, k, s] * g_along[n, g])
  dweight[g, k] = sum(dy_along[n, g, k] for n in N)
  dbias[g, k] = sum(dy_sum[n, g, k] for n in N)
examples:
  # x normalises to [-1, -1] and [1, 1].
  - inputs: {dy: [[[2, 1], [3, -2]]], x: [[[1, 1], [5, 5]]], mean: [[3]], rstd: [[0.5]], weight: [2, 4]}
    params: {groups: 1}
    outputs: {dx: [[[0.5, -0.5], [5, -5]]], dweight: [-3, 1], dbias: [3, 1]}
