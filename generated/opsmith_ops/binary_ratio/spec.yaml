# Derived by opsmith from the spec of binary. Do not edit.
name: binary_ratio
doc: The quotient of integers, as a float.
params:
  function: {type: choice, of: [div], doc: maximum and minimum pass NaN on}
inputs:
  x: {shape: S..., broadcast: true, dtype: [int64, int32, int16, int8, uint8], values: -9..10}
  other: {shape: S..., broadcast: true, dtype: [int64, int32, int16, int8, uint8], values: -9..10}
outputs:
  y: S...
layouts:
  channels_last: [x, other, y]
compute: y[s] = x[s] / other[s]
examples:
- inputs: {x: [1, -6], other: 4}
  params: {function: div}
  outputs: {y: [0.25, -1.5]}
