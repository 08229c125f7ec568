# Derived by opsmith from the spec of binary. Do not edit.
name: binary_grad
doc: Gradients of binary with respect to x and other.
backward_of: binary
params:
  function: {type: choice, of: [add, sub, mul, div, pow, maximum, minimum], default: add, doc: maximum and minimum pass NaN on}
  alpha: {type: float, default: 1, doc: factor of other in add and sub}
inputs:
  x: {shape: S..., broadcast: true}
  other: {shape: S..., broadcast: true}
  dy: {shape: S..., default: 0}
outputs:
  dx: {shape: S..., dtype: like x, sum_to: x}
  dother: {shape: S..., dtype: like other, sum_to: other}
layouts:
  channels_last: [x, other, dy, dx, dother]
compute: |
  dx[s] = (dy[s] if function == "add" else dy[s] if function == "sub" else
      dy[s] * other[s] if function == "mul" else dy[s] / other[s] if function == "div" else
      (0 if other[s] == 0 else dy[s] * other[s] * x[s] ** (other[s] - 1)) if function == "pow" else
      (0 if x[s] < other[s] else dy[s] * (0.5 if x[s] == other[s] else 1)) if function == "maximum" else
      0 if x[s] > other[s] else dy[s] * (0.5 if x[s] == other[s] else 1))
  dother[s] = (alpha * dy[s] if function == "add" else -alpha * dy[s] if function == "sub" else
      dy[s] * x[s] if function == "mul" else -dy[s] * x[s] / other[s] / other[s] if function == "div" else
      (0 if x[s] == 0 and other[s] >= 0 else dy[s] * x[s] ** other[s] * log(x[s])) if function == "pow" else
      (0 if other[s] < x[s] else dy[s] * (0.5 if other[s] == x[s] else 1)) if function == "maximum" else
      0 if other[s] > x[s] else dy[s] * (0.5 if other[s] == x[s] else 1))
