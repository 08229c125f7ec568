doc: The cross entropy between logits, with classes on axis 1, and the indices of the right classes.
params:
  ignore_index: {type: int, default: -100, doc: a target that has no loss and no share in the mean}
  label_smoothing: {type: float, default: 0, min: 0, max: 1, doc: share of each target that is spread over all classes}
inputs:
  x: N? C S...
  target: {shape: N? S..., dtype: int, values: [0..C, ignore_index]}
  weight: {shape: C, default: 1, values: 0..4, doc: of each class}
outputs:
  loss: N? S...
  sum: ""
  mean: {shape: "", doc: the sum over the total weight of the targets}
layouts:
  channels_last: [x]
gradient: [x]
compute: |
  top[n, s] = max(x[n, c, s] for c in C)
  log_total[n, s] = log(sum(exp(x[n, c, s] - top[n, s]) for c in C))
  def cost(n, c, s): return weight[c] * (top[n, s] - x[n, c, s] + log_total[n, s])

  spread[n, s] = sum(cost(n, c, s) for c in C if label_smoothing > 0)
  loss[n, s] = (0 if target[n, s] == ignore_index else
                (1 - label_smoothing) * cost(n, target[n, s], s) + label_smoothing / C * spread[n, s])
  sum = sum(loss[n, s] for n in N for s in S)
  mean = sum / sum(weight[target[n, s]] for n in N for s in S if target[n, s] != ignore_index)
examples:
  # The targets have probabilities 1/2 and 1, and weights 3 and 1. log(2) is 0.693147.
  - inputs: {x: [[5, 5], [0, -inf], [1, 2]], target: [1, 0, -100], weight: [1, 3]}
    outputs: {loss: [2.079442, 0, 0], sum: 2.079442, mean: 0.519860}
overloads:
  soft:
    doc: The cross entropy between logits and a probability for each class.
    params: {ignore_index: null}
    inputs:
      target: {shape: N? C S..., dtype: float, values: 0..1}
    outputs:
      mean: {doc: the sum over the number of losses}
    layouts:
      channels_last: [x, target]
    gradient: [x, target]
    compute: |
      top[n, s] = max(x[n, c, s] for c in C)
      log_total[n, s] = log(sum(exp(x[n, c, s] - top[n, s]) for c in C))
      def share(n, c, s): return (1 - label_smoothing) * target[n, c, s] + label_smoothing / C

      loss[n, s] = sum(weight[c] * share(n, c, s) * (top[n, s] - x[n, c, s] + log_total[n, s]) for c in C)
      sum = sum(loss[n, s] for n in N for s in S)
      mean = sum / (N * size(S))
    examples:
      # The classes have probabilities 1/4 and 3/4 in the first row, and 1/2 each in the second.
      - inputs: {x: [[0, 1.0986123], [5, 5]], target: [[0.5, 0.5], [1, 0]]}
        outputs: {loss: [0.83699, 0.69315], mean: 0.76507}
