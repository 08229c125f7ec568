# Derived by opsmith from the spec of binary. Do not edit.
name: binary_int_float
doc: An operation between integers and floats.
params:
  function:
    type: choice
    of: [add, sub, mul, div, pow, maximum, minimum]
    default: add
    doc: maximum and minimum pass NaN on
  alpha: {type: float, default: 1, doc: factor of other in add and sub}
inputs:
  x: {shape: S..., broadcast: true, dtype: [int64, int32, int16, int8, uint8], values: -9..10}
  other: {shape: S..., broadcast: true}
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
gradient: [other]
examples:
- inputs: {x: [1, 2], other: 0.5}
  outputs: {y: [1.5, 2.5]}
