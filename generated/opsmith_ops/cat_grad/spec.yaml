# Derived by opsmith from the spec of cat. Do not edit.
name: cat_grad
doc: Gradients of cat with respect to x and other.
backward_of: cat
params:
  axis: {type: axis, of: x, default: 0, doc: the one axis on which their lengths may differ}
dims:
  O: {rank: axis}
  C: A + B
inputs:
  x: O... A I...
  other: O... B I...
  dy: {shape: O... C I..., default: 0}
outputs:
  dx: {shape: O... A I..., dtype: like x}
  dother: {shape: O... B I..., dtype: like other}
layouts:
  channels_last: [x, other, dy, dx, dother]
compute: |
  dx[o, a, i] = dy[o, a, i] if a < C and a < A else 0
  dother[o, b, i] = dy[o, b + A, i] if 0 <= b + A and b + A < C and b + A >= A else 0
