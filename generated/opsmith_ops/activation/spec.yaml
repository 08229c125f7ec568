doc: Applies one of the usual activation functions to each element.
params:
  function:
    type: choice
    of: [relu, leaky_relu, clipped_relu, elu, gelu, gelu_tanh, silu, softplus, sigmoid, tanh]
    default: relu
    doc: gelu_tanh is the approximation of gelu by tanh
  negative_slope: {type: float, default: 0.01, doc: slope of leaky_relu below zero}
  max_val: {type: float, default: 6, min: 0, doc: ceiling of clipped_relu}
  alpha: {type: float, default: 1, doc: elu tends to -alpha}
  beta: {type: float, default: 1, doc: sharpness of softplus}
  threshold: {type: float, default: 20, doc: softplus is linear where beta * x exceeds this}
inputs:
  x: S...
outputs:
  y: S...
layouts:
  channels_last: [x, y]
gradient: [x]
compute: |
  # Past 40, softplus is linear to the last bit of float64, and `exp` would soon overflow.
  def activate(v): return (
      (0 if v <= 0 else v) if function == "relu" else
      (v if v > 0 else negative_slope * v) if function == "leaky_relu" else
      (0 if v <= 0 else max_val if v >= max_val else v) if function == "clipped_relu" else
      (alpha * expm1(v) if v <= 0 else v) if function == "elu" else
      0.5 * v * (1 + erf(v * sqrt(0.5))) if function == "gelu" else
      0.5 * v * (1 + tanh(sqrt(2 / pi) * (v + 0.044715 * v * v * v))) if function == "gelu_tanh" else
      v * sigmoid(v) if function == "silu" else
      (v if beta * v > min(threshold, 40) else log1p(exp(beta * v)) / beta) if function == "softplus" else
      sigmoid(v) if function == "sigmoid" else
      tanh(v))

  y[s] = activate(x[s])
examples:
  - inputs: {x: [-1, 2, 7, nan]}
    params: {function: clipped_relu}
    outputs: {y: [0, 2, 6, nan]}
  # The standard normal distribution has 0.841345 of its mass below 1.
  - inputs: {x: [-1, 0, 1]}
    params: {function: gelu}
    outputs: {y: [-0.158655, 0, 0.841345]}
