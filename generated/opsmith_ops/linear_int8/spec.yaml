doc: Multiplies int8 rows by a transposed int8 weight, scales the sums, and adds an optional bias.
inputs:
  x: {shape: N... I, dtype: int8}
  weight: {shape: O I, dtype: int8}
  x_scale: {shape: N..., broadcast: true, doc: 'one for all, or one for each row'}
  weight_scale: {shape: O, broadcast: true, doc: 'one for all, or one for each output'}
  bias: {shape: O, default: 0}
outputs:
  y: N... O
layouts:
  transposed: [weight]
compute: |
  y[n, o] = sum(float(x[n, i]) * float(weight[o, i]) for i in I) * x_scale[n] * weight_scale[o] + bias[o]
examples:
  - inputs: {x: [[100, -128]], weight: [[127, 1], [0, -2]], x_scale: 0.5, weight_scale: [1, 0.25], bias: [0, 10]}
    outputs: {y: [[6286, 42]]}
