# Derived by opsmith from the spec of binary_float_int. Do not edit.
name: binary_float_int_grad
doc: Gradients of binary_float_int with respect to x.
backward_of: binary_float_int
params:
  function: {type: choice, of: [add, sub, mul, div, pow, maximum, minimum], default: add, doc: maximum and minimum pass NaN on}
  alpha: {type: float, default: 1, doc: factor of other in add and sub}
inputs:
  x: {shape: S..., broadcast: true}
  other: {shape: S..., broadcast: true, dtype: [int64, int32, int16, int8, uint8], values: '-9..10'}
  dy: {shape: S..., default: 0}
outputs:
  dx: {shape: S..., dtype: like x, sum_to: x}
layouts:
  channels_last: [x, other, dy, dx]
compute: |
  dx_part[s] = dy[s] * (0.5 if x[s] == other[s] else 1)
  dx[s] = (dy[s] if function == "add" else dy[s] if function == "sub" else
      dy[s] * other[s] if function == "mul" else dy[s] / other[s] if function == "div" else
      (0 if float(other[s]) == 0.0 else dy[s] * other[s] * x[s] ** (float(other[s]) - 1.0))
      if function == "pow" else (0 if x[s] < other[s] else dx_part[s]) if function == "maximum" else
      0 if x[s] > other[s] else dx_part[s])
