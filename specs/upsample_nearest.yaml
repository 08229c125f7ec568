doc: |
  Resizes 1-D, 2-D or 3-D images by repeating or dropping pixels.

  Unlike PyTorch: one scale factor serves all axes. For the positions it is rounded to a multiple of 1/90,000.
params:
  size: {type: ints, per: H, min: 1, doc: spatial size of y}
dims:
  H: {rank: 1..3, min: 1}
  P: size
inputs:
  x: N C H...
outputs:
  y: N C P...
layouts:
  channels_last: [x, y]
gradient: [x]
compute: |
  y[n, c, p] = x[n, c, p * H // P]
examples:
  - inputs: {x: [[[1, 2, 3]]]}
    params: {size: 5}
    outputs: {y: [[[1, 1, 2, 2, 3]]]}
overloads:
  scaled:
    doc: Resizes by a factor.
    params:
      size: null
      scale_factor: {type: float, min: 0.001, max: 1000, doc: 'multiplies each spatial length, which is then rounded down'}
    dims:
      P: {size: int(H * scale_factor), min: 1}
    gradient: [x]
    compute: |
      # The factor is the fraction top() / bottom().
      def bottom(): return 1 if scale_factor == floor(scale_factor) else 90000
      def top(): return int(round(scale_factor * bottom()))

      y[n, c, p] = x[n, c, min(p * bottom() // top(), H - 1)]
    examples:
      - inputs: {x: [[[1, 2, 3]]]}
        params: {scale_factor: 1.5}
        outputs: {y: [[[1, 1, 2, 3]]]}
