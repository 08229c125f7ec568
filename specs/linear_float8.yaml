doc: Multiplies float8 rows by a transposed float8 weight, scales the sums, and adds an optional bias.
inputs:
  x: {shape: N... I, dtype: [float8_e4m3fn, float8_e5m2]}
  weight: {shape: O I, dtype: [float8_e4m3fn, float8_e5m2]}
  x_scale: {shape: N..., broadcast: true, doc: 'one for all, or one for each row'}
  weight_scale: {shape: O, broadcast: true, doc: 'one for all, or one for each output'}
  bias: {shape: O, default: 0}
outputs:
  y: N... O
layouts:
  transposed: [weight]
compute: |
  y[n, o] = sum(x[n, i] * weight[o, i] for i in I) * x_scale[n] * weight_scale[o] + bias[o]
examples:
  - inputs: {x: [[448, -0.125]], weight: [[1, 8], [0, -16]], x_scale: 0.5, weight_scale: [1, 0.25], bias: [0, 10]}
    outputs: {y: [[223.5, 10.25]]}
