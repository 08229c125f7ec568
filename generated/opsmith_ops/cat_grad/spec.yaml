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
  dx[o, a, i] = sum(dy[o, c, i] for c in C if a == c if c < A)
  dother[o, b, i] = sum(dy[o, c, i] for c in C if b == c - A if c >= A)
