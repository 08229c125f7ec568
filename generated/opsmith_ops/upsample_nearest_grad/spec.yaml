# Derived by opsmith from the spec of upsample_nearest. Do not edit.
name: upsample_nearest_grad
doc: Gradients of upsample_nearest with respect to x.
backward_of: upsample_nearest
params:
  size: {type: ints, per: H, min: 1, doc: spatial size of y}
dims:
  H: {rank: 1..3, min: 1}
  P: size
inputs:
  x: N C H...
  dy: {shape: N C P..., default: 0}
outputs:
  dx: {shape: N C H..., dtype: like x}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dx[n, c, h] = sum(dy[n, c, p] for p in P if h == p * H // P)
