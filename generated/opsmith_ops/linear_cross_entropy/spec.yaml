doc: The cross entropy of each token, with the logits that `linear` would give. Large calls never store all of those.
params:
  ignore_index: {type: int, default: -100, doc: a target that has no loss}
inputs:
  x: N I
  weight: C I
  target: {shape: N, dtype: int, values: [0..C, ignore_index]}
outputs:
  loss: {shape: N, dtype: acc}
gradient: [x, weight]
narrow: [share]
compute: |
  logit[n, c] = sum(x[n, i] * weight[c, i] for i in I)
  top[n] = max(logit[n, c] for c in C)
  share[n, c] = exp(logit[n, c] - top[n])
  total[n] = sum(share[n, c] for c in C)
  loss[n] = 0 if target[n] == ignore_index else top[n] - logit[n, target[n]] + log(total[n])
examples:
  # The targets have probabilities 1/2 and 1/4. log(2) is 0.693147.
  - inputs: {x: [[0], [1.0986123], [1]], weight: [[0], [1]], target: [1, 0, -100]}
    outputs: {loss: [0.693147, 1.386294, 0]}
