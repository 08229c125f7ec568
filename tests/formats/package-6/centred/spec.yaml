doc: Stands for the map, row and sweep schedules, a fusion and a gather in a stored package.
params:
  scale: {type: float, default: 1}
inputs:
  x: N C S...
  weight: C S...
  picks: {shape: K, dtype: int, values: 0..N}
outputs:
  y: N C S...
  total: C S...
  picked: K
affine: {scale: weight}
compute: |
  mean[n] = mean(x[n, c, s] for c in C for s in S)
  var[n] = mean((x[n, c, s] - mean[n]) ** 2 for c in C for s in S)
  y[n, c, s] = (x[n, c, s] - mean[n]) * weight[c, s] * scale
  total[c, s] = sum(x[n, c, s] for n in N)
  picked[k] = var[picks[k]]
