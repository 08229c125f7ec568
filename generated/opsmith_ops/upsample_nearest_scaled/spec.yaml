# Derived by opsmith from the spec of upsample_nearest. Do not edit.
name: upsample_nearest_scaled
doc: Resizes by a factor.
params:
  scale_factor: {type: float, min: 0.001, max: 1000, doc: 'multiplies each spatial length, which is then rounded down'}
dims:
  H: {rank: 1..3, min: 1}
  P: {size: int(H * scale_factor), min: 1}
inputs:
  x: N C H...
outputs:
  y: N C P...
layouts:
  channels_last: [x, y]
compute: |
  # The factor is the fraction top() / bottom().
  def bottom(): return 1 if scale_factor == floor(scale_factor) else 90000
  def top(): return int(round(scale_factor * bottom()))

  y[n, c, p] = x[n, c, min(p * bottom() // top(), H - 1)]
gradient: [x]
examples:
- inputs: {x: [[[1, 2, 3]]]}
  params: {scale_factor: 1.5}
  outputs: {y: [[[1, 1, 2, 3]]]}
