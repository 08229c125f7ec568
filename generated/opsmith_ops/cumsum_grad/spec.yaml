# Derived by opsmith from the spec of cumsum. Do not edit.
name: cumsum_grad
doc: Gradients of cumsum with respect to x.
backward_of: cumsum
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is summed along}
dims:
  O: {rank: axis}
inputs:
  x: O... A I...
  dy: {shape: O... A I..., default: 0}
outputs:
  dx: {shape: O... A I..., dtype: like x}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dx[o, a, i] = sum(dy[o, a2, i] for a2 in A if a <= a2)
