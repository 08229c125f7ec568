doc: Rounds floats to 8-bit integers, and saturates. The shapes of scale and zero_point say what shares them.
inputs:
  x: S...
  scale: {shape: S..., broadcast: true, values: 0.01..2, doc: the step between two integers}
  zero_point: {shape: S..., dtype: [int8, uint8], broadcast: true, default: 0, doc: the integer that stands for 0}
outputs:
  y: {shape: S..., dtype: like zero_point}
layouts:
  channels_last: [x, y]
compute: |
  y[s] = int(round(x[s] * (1 / scale[s])) + zero_point[s])
examples:
  # One scale for each row.
  - inputs: {x: [[1.125, -3, 100], [5.5, -1000, inf]], scale: [[0.5], [2]], zero_point: 10}
    outputs: {y: [[12, 4, 127], [13, -128, 127]]}
