# Derived by opsmith from the spec of activation. Do not edit.
name: activation_grad
doc: Gradients of activation with respect to x.
backward_of: activation
params:
  function: {type: choice, of: [relu, leaky_relu, clipped_relu, elu, gelu, gelu_tanh, silu, softplus, sigmoid, tanh], default: relu, doc: gelu_tanh is the approximation of gelu by tanh}
  negative_slope: {type: float, default: 0.01, doc: slope of leaky_relu below zero}
  max_val: {type: float, default: 6, min: 0, doc: ceiling of clipped_relu}
  alpha: {type: float, default: 1, doc: elu tends to -alpha}
  beta: {type: float, default: 1, doc: sharpness of softplus}
  threshold: {type: float, default: 20, doc: softplus is linear where beta * x exceeds this}
inputs:
  x: S...
  dy: {shape: S..., default: 0}
outputs:
  dx: {shape: S..., dtype: like x}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dx_part[s] = sqrt(2 / pi) * (x[s] + 0.044715 * x[s] * x[s] * x[s])
  dx[s] = ((0 if x[s] <= 0 else dy[s]) if function == "relu" else
      (dy[s] if x[s] > 0 else negative_slope * dy[s]) if function == "leaky_relu" else
      (0 if x[s] <= 0 else 0 if x[s] >= max_val else dy[s]) if function == "clipped_relu" else
      (alpha * dy[s] * exp(x[s]) if x[s] <= 0 else dy[s]) if function == "elu" else
      dy[s] * (0.5 * (1 + erf(x[s] * sqrt(0.5)))
      + 0.5641895835477563 * sqrt(0.5) * x[s] * exp(-(x[s] * sqrt(0.5)) ** 2)) if function == "gelu" else
      0.5 * dy[s] * (1 + tanh(dx_part[s]))
      + (0 if abs(dx_part[s]) > 20 else
      sqrt(2 / pi) * (1 - tanh(dx_part[s]) ** 2) * dy[s] * x[s] * (0.5 + 0.0670725 * x[s] * x[s]))
      if function == "gelu_tanh" else
      dy[s] * sigmoid(x[s]) * (1 + x[s] * (1 - sigmoid(x[s]))) if function == "silu" else
      (dy[s] if beta * x[s] > min(threshold, 40) else dy[s] * sigmoid(beta * x[s]))
      if function == "softplus" else
      dy[s] * sigmoid(x[s]) * (1 - sigmoid(x[s])) if function == "sigmoid" else
      dy[s] * (1 - tanh(x[s]) ** 2))
