# Derived by opsmith from the spec of soft_margin_loss. Do not edit.
name: soft_margin_loss_grad
doc: Gradients of soft_margin_loss with respect to x.
backward_of: soft_margin_loss
inputs:
  x: S...
  target: S...
  dloss: {shape: S..., default: 0}
  dsum: {shape: '', default: 0}
  dmean: {shape: '', default: 0}
outputs:
  dx: {shape: S..., dtype: like x}
compute: |
  dsum_total = dsum + 1 / size(S) * dmean
  dloss_total[s] = dloss[s] + dsum_total
  dx[s] = -dloss_total[s] * sigmoid(-target[s] * x[s]) * target[s]
