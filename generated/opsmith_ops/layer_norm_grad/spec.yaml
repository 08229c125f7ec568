# Derived by opsmith from the spec of layer_norm. Do not edit.
name: layer_norm_grad
doc: 'Gradients of layer_norm with respect to x, weight and bias.'
backward_of: layer_norm
params:
  axis: {type: axis, of: x, default: -1, doc: first axis that is normalised}
  eps: {type: float, default: 1e-05, min: 0, doc: added to the variance}
dims:
  O: {rank: axis}
  I: {rank: 1..6}
inputs:
  x: O... I...
  weight: I...
  bias: I...
  dy: {shape: O... I..., default: 0}
  dmean: {shape: O..., default: 0}
  drstd: {shape: O..., default: 0}
outputs:
  dx: {shape: O... I..., dtype: like x}
  dweight: {shape: I..., dtype: like weight}
  dbias: {shape: I..., dtype: like bias}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, dy, dx]
compute: |
  mean[o] = mean(x[o, i] for i in I)
  var[o] = mean((x[o, i] - mean[o]) ** 2 for i in I)
  rstd[o] = rsqrt(var[o] + eps)
  drstd_total[o] = drstd[o] + sum(dy[o, i] * weight[i] * (x[o, i] - mean[o]) for i in I)
  dvar[o] = -0.5 * drstd_total[o] * rstd[o] / (var[o] + eps)
  dmean_total[o] = dmean[o] - rstd[o] * sum(dy[o, i] * weight[i] for i in I)
  dx[o, i] = (dy[o, i] * weight[i] * rstd[o] + 2 / size(I) * dvar[o] * (x[o, i] - mean[o])
      + 1 / size(I) * dmean_total[o])
  dweight[i] = sum(dy[o, i] * (x[o, i] - mean[o]) * rstd[o] for o in O)
  dbias[i] = sum(dy[o, i] for o in O)
