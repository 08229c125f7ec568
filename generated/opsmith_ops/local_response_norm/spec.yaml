doc: |
  Divides each element by a power of the mean square of its neighbours across channels.

  Cost: each window is walked in full. Where windows overlap much, a running sum or maximum would cost only
  the size of the input.
params:
  size: {type: int, min: 1, doc: number of channels in a window}
  alpha: {type: float, default: 1e-4, min: 0, doc: factor of the mean square}
  beta: {type: float, default: 0.75, doc: the exponent}
  k: {type: float, default: 1, min: 0, doc: added before the power is taken}
dims:
  R: size
inputs:
  x: {shape: N C S..., outside: 0}
outputs:
  y: N C S...
layouts:
  channels_last: [x, y]
gradient: [x]
compute: |
  y[n, c, s] = x[n, c, s] * (k + alpha / R * sum(x[n, c + r - R // 2, s] ** 2 for r in R)) ** -beta
examples:
  # An even window reaches further back. The sums of squares are 0, 9 and 25.
  - inputs: {x: [[0, 3, 4]]}
    params: {size: 2, alpha: 2, beta: 1, k: 15}
    outputs: {y: [[0, 0.125, 0.1]]}
