doc: |
  Resizes images by bilinear interpolation. With one or three spatial axes it is linear or trilinear.

  Unlike PyTorch: one scale factor serves all axes. For the positions it is rounded to a multiple of 1/90,000.
params:
  size: {type: ints, per: H, min: 1, doc: spatial size of y}
  align_corners: {type: bool, default: false, doc: align the centres of the corner pixels instead of their edges}
dims:
  H: {rank: 1..3, min: 1}
  P: size
  T: {rank: H, size: 2}
inputs:
  x: N C H...
outputs:
  y: N C P...
layouts:
  channels_last: [x, y]
gradient: [x]
compute: |
  # Output p lies at source(p) / unit() in x. Whole numbers keep that exact at any size.
  def unit(): return max(P - 1, 1) if align_corners else 2 * P
  def source(p): return p * (H - 1) if align_corners else max((2 * p + 1) * H - P, 0)
  def share(p, t): return size(abs(source(p) % unit() - (1 - t) * unit())) * (1 / size(unit()))

  y[n, c, p] = sum(share(p, t) * x[n, c, min(source(p) // unit() + t, H - 1)] for t in T)
examples:
  - inputs: {x: [[[[0, 4], [8, 12]]]]}
    params: {size: [1, 4]}
    outputs: {y: [[[[4, 5, 7, 8]]]]}
  - inputs: {x: [[[[0, 4], [8, 12]]]]}
    params: {size: 3, align_corners: true}
    outputs: {y: [[[[0, 2, 4], [4, 6, 8], [8, 10, 12]]]]}
overloads:
  scaled:
    doc: Resizes by a factor.
    params:
      size: null
      scale_factor: {type: float, min: 0.001, max: 1000, doc: 'multiplies each spatial length, which is then rounded down'}
    dims:
      P: {size: int(H * scale_factor), min: 1}
    require:
      - that: size(T) < 8 or scale_factor < 11 or scale_factor == floor(scale_factor)
        else: with three spatial axes, a scale factor from 11 on must be whole
    gradient: [x]
    compute: |
      # The factor is the fraction top() / bottom().
      def bottom(): return 1 if scale_factor == floor(scale_factor) else 90000
      def top(): return int(round(scale_factor * bottom()))
      def unit(): return max(P - 1, 1) if align_corners else T * top()
      def source(p): return p * (H - 1) if align_corners else max((2 * p + 1) * bottom() - top(), 0)
      def share(p, t): return size(abs(source(p) % unit() - (1 - t) * unit())) * (1 / size(unit()))

      y[n, c, p] = sum(share(p, t) * x[n, c, min(source(p) // unit() + t, H - 1)] for t in T)
    examples:
      # The outputs lie at -1/6, 1/2, 7/6 and 11/6 in x.
      - inputs: {x: [[[0, 6, 18]]]}
        params: {scale_factor: 1.5}
        outputs: {y: [[[0, 3, 8, 16]]]}
