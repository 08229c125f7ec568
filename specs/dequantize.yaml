doc: The floats that 8-bit integers stand for. The shapes of scale and zero_point say what shares them.
inputs:
  x: {shape: S..., dtype: [int8, uint8]}
  scale: {shape: S..., broadcast: true, doc: the step between two integers}
  zero_point: {shape: S..., dtype: [int8, uint8], broadcast: true, default: 0, doc: the integer that stands for 0}
outputs:
  y: S...
layouts:
  channels_last: [x, y]
gradient: [scale]
compute: |
  y[s] = (x[s] - zero_point[s]) * scale[s]
examples:
  # One scale for each row.
  - inputs: {x: [[12, 4], [127, -128]], scale: [[0.5], [2]], zero_point: 10}
    outputs: {y: [[1, -3], [234, -276]]}
