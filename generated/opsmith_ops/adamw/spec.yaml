doc: One step of AdamW, whose weight decay bypasses the averages. With `out`, it updates the tensors in place.
params:
  step: {type: int, min: 1, doc: number of this step}
  lr: {type: float, default: 1e-3, min: 0, doc: the learning rate}
  beta1: {type: float, default: 0.9, min: 0, max: 1, doc: decay of exp_avg}
  beta2: {type: float, default: 0.999, min: 0, max: 1, doc: decay of exp_avg_sq}
  eps: {type: float, default: 1e-8, min: 0, doc: added to the denominator}
  weight_decay: {type: float, default: 1e-2, min: 0, doc: param shrinks by lr times this share}
  amsgrad: {type: bool, default: false, doc: divide by the largest exp_avg_sq so far}
  maximize: {type: bool, default: false, doc: climb the gradient}
inputs:
  param: S...
  grad: S...
  exp_avg: S...
  exp_avg_sq: {shape: S..., values: 0..4}
  max_exp_avg_sq: {shape: S..., values: 0..4, default: 0, doc: for amsgrad}
outputs:
  new_param: S...
  new_exp_avg: {shape: S..., dtype: like exp_avg}
  new_exp_avg_sq: {shape: S..., dtype: like exp_avg_sq}
  new_max_exp_avg_sq: {shape: S..., dtype: like exp_avg_sq, doc: unchanged without amsgrad}
require:
  - {that: beta1 < 1 and beta2 < 1, else: beta1 and beta2 must be less than 1}
compute: |
  g[s] = -grad[s] if maximize else grad[s]
  new_exp_avg[s] = beta1 * exp_avg[s] + (1 - beta1) * g[s]
  new_exp_avg_sq[s] = beta2 * exp_avg_sq[s] + (1 - beta2) * g[s] * g[s]
  new_max_exp_avg_sq[s] = max(max_exp_avg_sq[s], new_exp_avg_sq[s]) if amsgrad else max_exp_avg_sq[s]
  rms[s] = sqrt(new_max_exp_avg_sq[s] if amsgrad else new_exp_avg_sq[s]) * rsqrt(1 - beta2 ** step)
  new_param[s] = (1 - lr * weight_decay) * param[s] - lr / (1 - beta1 ** step) * new_exp_avg[s] / (rms[s] + eps)
examples:
  # The decay takes an eighth. A first step then moves by lr, whatever the size of the gradient.
  - inputs: {param: [2, 4], grad: [4, -2], exp_avg: [0, 0], exp_avg_sq: [0, 0]}
    params: {step: 1, lr: 0.25, beta1: 0.5, beta2: 0.75, eps: 0, weight_decay: 0.5}
    outputs: {new_param: [1.5, 3.75], new_exp_avg: [2, -1], new_exp_avg_sq: [4, 1]}
