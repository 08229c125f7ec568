# Derived by opsmith from the spec of upsample_bilinear. Do not edit.
name: upsample_bilinear_scaled
doc: Resizes by a factor.
params:
  align_corners: {type: bool, default: false, doc: align the centres of the corner pixels instead of their edges}
  scale_factor: {type: float, min: 0.001, max: 1000, doc: 'multiplies each spatial length, which is then rounded down'}
dims:
  H: {rank: 1..3, min: 1}
  P: {size: int(H * scale_factor), min: 1}
  T: {rank: H, size: 2}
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
  def unit(): return max(P - 1, 1) if align_corners else T * top()
  def source(p): return p * (H - 1) if align_corners else max((2 * p + 1) * bottom() - top(), 0)
  def share(p, t): return size(abs(source(p) % unit() - (1 - t) * unit())) * (1 / size(unit()))

  y[n, c, p] = sum(share(p, t) * x[n, c, min(source(p) // unit() + t, H - 1)] for t in T)
require:
- that: size(T) < 8 or scale_factor < 11 or scale_factor == floor(scale_factor)
  else: with three spatial axes, a scale factor from 11 on must be whole
gradient: [x]
examples:
- inputs: {x: [[[0, 6, 18]]]}
  params: {scale_factor: 1.5}
  outputs: {y: [[[0, 3, 8, 16]]]}
