# Derived by opsmith from the spec of binary_int_float. Do not edit.
name: binary_int_float_grad
doc: Gradients of binary_int_float with respect to other.
backward_of: binary_int_float
params:
  function: {type: choice, of: [add, sub, mul, div, pow, maximum, minimum], default: add, doc: maximum and minimum pass NaN on}
  alpha: {type: float, default: 1, doc: factor of other in add and sub}
inputs:
  x: {shape: S..., broadcast: true, dtype: [int64, int32, int16, int8, uint8], values: '-9..10'}
  other: {shape: S..., broadcast: true}
  dy: {shape: S..., default: 0}
outputs:
  dother: {shape: S..., dtype: like other, sum_to: other}
layouts:
  channels_last: [x, other, dy, dother]
compute: |
  dother_part[s] = dy[s] * (0.5 if other[s] == x[s] else 1)
  dother[s] = (alpha * dy[s] if function == "add" else -alpha * dy[s] if function == "sub" else
      dy[s] * x[s] if function == "mul" else -dy[s] * x[s] / other[s] / other[s] if function == "div" else
      (0 if float(x[s]) == 0.0 and other[s] >= 0 else dy[s] * x[s] ** other[s] * log(float(x[s])))
      if function == "pow" else (0 if other[s] < x[s] else dother_part[s]) if function == "maximum" else
      0 if other[s] > x[s] else dother_part[s])
