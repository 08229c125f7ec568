# Derived by opsmith from the spec of multi_margin_loss. Do not edit.
name: multi_margin_loss_grad
doc: Gradients of multi_margin_loss with respect to x.
backward_of: multi_margin_loss
params:
  p: {type: int, default: 1, min: 1, max: 2, doc: 2 squares each hinge}
  margin: {type: float, default: 1, doc: by how much the right class should lead}
dims:
  C: {min: 1}
inputs:
  x: 'N? C'
  target: {shape: 'N?', dtype: int, values: 0..C}
  weight: {shape: C, default: 1, doc: of each class}
  dloss: {shape: 'N?', default: 0}
  dsum: {shape: '', default: 0}
  dmean: {shape: '', default: 0}
outputs:
  dx: {shape: 'N? C', dtype: like x}
compute: |
  right[n] = x[n, target[n]]
  loss_part[n] = margin - right[n]
  loss_part2[n, c] = loss_part[n] + x[n, c]
  dsum_total = dsum + 1 / N * dmean
  dloss_total[n] = dloss[n] + dsum_total
  dloss_sum[n] = 1 / C * dloss_total[n] * weight[target[n]]
  dloss_part2[n, c] = ((dloss_sum[n] if p == 1 else 2 * dloss_sum[n] * loss_part2[n, c])
      if c != target[n] and loss_part2[n, c] > 0 else 0)
  dloss_part[n] = sum(dloss_part2[n, c] for c in C)
  dx[n, c] = dloss_part2[n, c] + (-dloss_part[n] if c == target[n] else 0)
