# Derived by opsmith from the spec of local_response_norm. Do not edit.
name: local_response_norm_grad
doc: Gradients of local_response_norm with respect to x.
backward_of: local_response_norm
params:
  size: {type: int, min: 1, doc: number of channels in a window}
  alpha: {type: float, default: 0.0001, min: 0, doc: factor of the mean square}
  beta: {type: float, default: 0.75, doc: the exponent}
  k: {type: float, default: 1, min: 0, doc: added before the power is taken}
dims:
  R: size
inputs:
  x: {shape: N C S..., outside: 0}
  dy: {shape: N C S..., default: 0}
outputs:
  dx: {shape: N C S..., dtype: like x}
layouts:
  channels_last: [x, dy, dx]
compute: |
  y_sum[n, c, s] = sum(x[n, c + r - R // 2, s] ** 2 for r in R)
  dy_sum_part[n, c, s] = k + alpha / R * y_sum[n, c, s]
  dy_sum[n, c, s] = (-beta * alpha / R * dy[n, c, s] * x[n, c, s]
      * dy_sum_part[n, c, s] ** (-beta if -beta < 0 else -beta - 1)
      / (dy_sum_part[n, c, s] if -beta < 0 else 1) if -beta != 0 else 0)
  dx_sum[n, c, s] = sum(dy_sum[n, c2, s] for c2 in C for r in R
      if c == c2 + r - R // 2 and dy_sum[n, c2, s] != 0)
  dx[n, c, s] = dy[n, c, s] * (k + alpha / R * y_sum[n, c, s]) ** -beta + 2 * x[n, c, s] * dx_sum[n, c, s]
