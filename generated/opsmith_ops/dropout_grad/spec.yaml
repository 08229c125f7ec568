# Derived by opsmith from the spec of dropout. Do not edit.
name: dropout_grad
doc: Gradients of dropout with respect to x.
backward_of: dropout
params:
  p: {type: float, default: 0.5, min: 0, max: 1, doc: the probability of a drop with which the mask was drawn}
inputs:
  x: S...
  mask: {shape: S..., dtype: bool, broadcast: true, doc: true keeps an element}
  dy: {shape: S..., default: 0}
outputs:
  dx: {shape: S..., dtype: like x}
layouts:
  channels_last: [x, mask, dy, dx]
compute: |
  dx[s] = (1 / (1 - p) if p < 1 else 0) * mask[s] * dy[s]
