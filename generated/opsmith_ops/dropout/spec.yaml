doc: Zeroes the elements that a given mask drops, and scales the others by 1 / (1 - p).
params:
  p: {type: float, default: 0.5, min: 0, max: 1, doc: the probability of a drop with which the mask was drawn}
inputs:
  x: S...
  mask: {shape: S..., dtype: bool, broadcast: true, doc: true keeps an element}
outputs:
  y: S...
layouts:
  channels_last: [x, mask, y]
gradient: [x]
compute: |
  y[s] = x[s] * mask[s] * (1 / (1 - p) if p < 1 else 0)
examples:
  - inputs: {x: [1, 2, 3], mask: [true, false, true]}
    params: {p: 0.75}
    outputs: {y: [4, 0, 12]}
  - inputs: {x: [1, 2], mask: [true, false]}
    params: {p: 1}
    outputs: {y: [0, 0]}
