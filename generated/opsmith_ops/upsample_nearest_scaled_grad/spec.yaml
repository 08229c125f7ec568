# Derived by opsmith from the spec of upsample_nearest_scaled. Do not edit.
name: upsample_nearest_scaled_grad
doc: Gradients of upsample_nearest_scaled with respect to x.
backward_of: upsample_nearest_scaled
params:
  scale_factor: {type: float, min: 0.001, max: 1000, doc: 'multiplies each spatial length, which is then rounded down'}
dims:
  H: {rank: 1..3, min: 1}
  P: {size: int(H * scale_factor), min: 1}
inputs:
  x: N C H...
  dy: {shape: N C P..., default: 0}
outputs:
  dx: {shape: N C H..., dtype: like x}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dx[n, c, h] = sum(dy[n, c, p] for p in P
      if h == min(p * (1 if scale_factor == floor(scale_factor) else
      90000) // int(round(scale_factor * (1 if scale_factor == floor(scale_factor) else 90000))), H - 1))
