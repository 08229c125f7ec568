doc: |
  The connectionist temporal classification loss of each sequence, from its log probabilities.

  Unlike PyTorch: targets are padded, never joined, and there is no reduction or `zero_infinity`. The gradient is
  the true one. PyTorch's differs by `exp(log_probs)`, which the gradient of a log softmax then removes.
params:
  blank: {type: int, default: 0, min: 0, doc: the class that stands for no label}
dims:
  T: {min: 1}
  L: 2 * S + 1
require:
  - {that: blank < C, else: blank must be one of the classes}
inputs:
  log_probs: {shape: T N C, values: -4..0}
  targets: {shape: N S, dtype: int, values: 0..C}
  input_lengths: {shape: N, dtype: int, default: 2 ** 62, values: 0..T + 2}
  target_lengths: {shape: N, dtype: int, default: 2 ** 62, values: 0..T // 2 + 1}
outputs:
  loss: N
gradient: [log_probs]
compute: |
  # A path goes through the labels with a blank around each. It may skip a blank between two that differ.
  def before(t, n, l): return alpha[t - 1, n, l] if t > 0 else 0 if l == 0 else -inf

  end[n] = 2 * min(target_lengths[n], S)
  label[n, l] = targets[n, l // 2] if l % 2 == 1 and l < end[n] else blank
  longest[n, l] = 2 if l % 2 == 1 and l > 1 and label[n, l] != label[n, l - 2] else min(l, 1)
  for t in T:
      reached[t, n, l] = logsumexp(before(t, n, l - j) for j in range(3) if j <= longest[n, l])
      alpha[t, n, l] = reached[t, n, l] + log_probs[t, n, label[n, l]] if t < input_lengths[n] else before(t, n, l)
  loss[n] = -logsumexp(alpha[T - 1, n, l] for l in L if end[n] - 1 <= l <= end[n])
examples:
  # Three paths of two steps spell the label 1, each with a log probability of -2. log(3) is 1.098612.
  - inputs: {log_probs: [[[-1, -1]], [[-1, -1]]], targets: [[1]]}
    outputs: {loss: [0.901388]}
  - inputs: {log_probs: [[[-1, -1]], [[-1, -1]]], targets: [[1, 1]]}
    outputs: {loss: [inf]}
