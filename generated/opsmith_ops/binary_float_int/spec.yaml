# Derived by opsmith from the spec of binary. Do not edit.
name: binary_float_int
doc: An operation between floats and integers.
params:
  function:
    type: choice
    of: [add, sub, mul, div, pow, maximum, minimum]
    default: add
    doc: maximum and minimum pass NaN on
  alpha: {type: float, default: 1, doc: factor of other in add and sub}
inputs:
  x: {shape: S..., broadcast: true}
  other: {shape: S..., broadcast: true, dtype: [int64, int32, int16, int8, uint8], values: -9..10}
outputs:
  y: S...
layouts:
  channels_last: [x, other, y]
compute: |
  def combine(a, b): return (
      a + alpha * b if function == "add" else
      a - alpha * b if function == "sub" else
      a * b if function == "mul" else
      a / b if function == "div" else
      a ** b if function == "pow" else
      max(a, b) if function == "maximum" else
      min(a, b))

  y[s] = combine(x[s], other[s])
gradient: [x]
examples:
- inputs: {x: 0.5, other: [1, 2]}
  outputs: {y: [1.5, 2.5]}
