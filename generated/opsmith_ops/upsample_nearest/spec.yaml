doc: |
  Resizes 1-D, 2-D or 3-D images by repeating or dropping pixels.

  Unlike PyTorch: it takes a size, and no scale factor.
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
