doc: |
  A gated recurrent layer. Its gates are reset, update and new, in that order.

  Unlike PyTorch: there is one layer in one direction, and `lengths` stands in for a packed sequence.
params:
  reverse: {type: bool, default: false, doc: run from the end of each sequence to its start}
dims:
  T: {min: 1}
  K: H
  G: 3
inputs:
  x: T N I
  weight_ih: (G H) I
  weight_hh: (G H) K
  bias_ih: {shape: (G H), default: 0}
  bias_hh: {shape: (G H), default: 0}
  h0: {shape: N H, default: 0, doc: the state before the first step}
  lengths: {shape: N, dtype: int, default: 2 ** 62, values: 0..T + 2, doc: of each sequence; y is zero past it}
outputs:
  y: T N H
  h_n: {shape: N H, doc: the state after the last step}
gradient: [x, weight_ih, weight_hh, bias_ih, bias_hh, h0]
compute: |
  def at(t): return t + reverse * (T - 1 - 2 * t)
  def before(t, n, k): return hidden[t - 1, n, k] if t > 0 else h0[n, k]
  def gate(t, n, g, h): return sigmoid(given[at(t), n, g, h] + recalled[t, n, g, h])
  def mixed(share, old, new): return share * old + (1 - share) * new

  given[t, n, g, h] = bias_ih[g, h] + sum(x[t, n, i] * weight_ih[g, h, i] for i in I)
  for t in T:
      recalled[t, n, g, h] = bias_hh[g, h] + sum(before(t, n, k) * weight_hh[g, h, k] for k in K)
      new[t, n, h] = tanh(given[at(t), n, 2, h] + gate(t, n, 0, h) * recalled[t, n, 2, h])
      hidden[t, n, h] = (
          mixed(gate(t, n, 1, h), before(t, n, h), new[t, n, h]) if at(t) < lengths[n] else before(t, n, h))
  y[t, n, h] = hidden[at(t), n, h] if t < lengths[n] else 0
  h_n[n, h] = hidden[T - 1, n, h]
examples:
  # Both gates are half open, so the new value is tanh(1 + 2 / 2), which is 0.964028.
  - inputs: {x: [[[1]]], weight_ih: [[0], [0], [1]], weight_hh: [[0], [0], [1]], h0: [[2]]}
    outputs: {y: [[[1.482014]]]}
