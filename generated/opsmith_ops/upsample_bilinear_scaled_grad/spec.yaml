# Derived by opsmith from the spec of upsample_bilinear_scaled. Do not edit.
name: upsample_bilinear_scaled_grad
doc: Gradients of upsample_bilinear_scaled with respect to x.
backward_of: upsample_bilinear_scaled
params:
  align_corners: {type: bool, default: false, doc: align the centres of the corner pixels instead of their edges}
  scale_factor: {type: float, min: 0.001, max: 1000, doc: 'multiplies each spatial length, which is then rounded down'}
dims:
  H: {rank: 1..3, min: 1}
  P: {size: int(H * scale_factor), min: 1}
  T: {rank: H, size: 2}
inputs:
  x: N C H...
  dy: {shape: N C P..., default: 0}
outputs:
  dx: {shape: N C H..., dtype: like x}
require:
  - {that: size(T) < 8 or scale_factor < 11 or scale_factor == floor(scale_factor), else: 'with three spatial axes, a scale factor from 11 on must be whole'}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dx_sum[n, c, h] = sum(dy[n, c, p]
      * size(abs((p * (H - 1) if align_corners else
      max((2 * p + 1) * (1 if scale_factor == floor(scale_factor) else 90000)
      - int(round(scale_factor * (1 if scale_factor == floor(scale_factor) else 90000))), 0)) % (max(P
      - 1, 1) if align_corners else
      T * int(round(scale_factor * (1 if scale_factor == floor(scale_factor) else 90000))))
      - (1 - t) * (max(P - 1, 1) if align_corners else
      T * int(round(scale_factor * (1 if scale_factor == floor(scale_factor) else 90000))))))
      for p in P for t in T if h == min((p * (H - 1) if align_corners else
      max((2 * p + 1) * (1 if scale_factor == floor(scale_factor) else 90000)
      - int(round(scale_factor * (1 if scale_factor == floor(scale_factor) else 90000))), 0)) // (max(P
      - 1, 1) if align_corners else
      T * int(round(scale_factor * (1 if scale_factor == floor(scale_factor) else 90000)))) + t, H - 1))
  dx[n, c, h] = (1 / size(max(P - 1, 1) if align_corners else
      T * int(round(scale_factor * (1 if scale_factor == floor(scale_factor) else 90000))))
      * dx_sum[n, c, h] if dx_sum[n, c, h] != 0 else 0)
