# Derived by opsmith from the spec of cross_entropy. Do not edit.
name: cross_entropy_soft
doc: The cross entropy between logits and a probability for each class.
params:
  label_smoothing: {type: float, default: 0, min: 0, max: 1, doc: share of each target that is spread over all classes}
inputs:
  x: N? C S...
  target: {shape: N? C S..., dtype: float, values: 0..1}
  weight: {shape: C, default: 1, values: 0..4, doc: of each class}
outputs:
  loss: N? S...
  sum: ""
  mean: {shape: "", doc: the sum over the number of losses}
layouts:
  channels_last: [x, target]
compute: |
  top[n, s] = max(x[n, c, s] for c in C)
  log_total[n, s] = log(sum(exp(x[n, c, s] - top[n, s]) for c in C))
  def share(n, c, s): return (1 - label_smoothing) * target[n, c, s] + label_smoothing / C

  loss[n, s] = sum(weight[c] * share(n, c, s) * (top[n, s] - x[n, c, s] + log_total[n, s]) for c in C)
  sum = sum(loss[n, s] for n in N for s in S)
  mean = sum / (N * size(S))
gradient: [x, target]
examples:
- inputs: {x: [[0, 1.0986123], [5, 5]], target: [[0.5, 0.5], [1, 0]]}
  outputs: {loss: [0.83699, 0.69315], mean: 0.76507}
