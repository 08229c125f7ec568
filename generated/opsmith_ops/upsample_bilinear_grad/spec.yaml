# Derived by opsmith from the spec of upsample_bilinear. Do not edit.
name: upsample_bilinear_grad
doc: Gradients of upsample_bilinear with respect to x.
backward_of: upsample_bilinear
params:
  size: {type: ints, per: H, min: 1, doc: spatial size of y}
  align_corners: {type: bool, default: false, doc: align the centres of the corner pixels instead of their edges}
dims:
  H: {rank: 1..3, min: 1}
  P: size
  T: {rank: H, size: 2}
inputs:
  x: N C H...
  dy: {shape: N C P..., default: 0}
outputs:
  dx: {shape: N C H..., dtype: like x}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dx_sum[n, c, h] = sum(dy[n, c, p]
      * size(abs((p * (H - 1) if align_corners else
      max((2 * p + 1) * H - P, 0)) % (max(P - 1, 1) if align_corners else 2 * P)
      - (1 - t) * (max(P - 1, 1) if align_corners else 2 * P))) for p in P for t in T
      if h == min((p * (H - 1) if align_corners else
      max((2 * p + 1) * H - P, 0)) // (max(P - 1, 1) if align_corners else 2 * P) + t, H - 1))
  dx[n, c, h] = (1 / size(max(P - 1, 1) if align_corners else 2 * P) * dx_sum[n, c, h]
      if dx_sum[n, c, h] != 0 else 0)
