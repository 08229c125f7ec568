doc: |
  A long short-term memory layer. Its gates are input, forget, cell and output, in that order.

  Unlike PyTorch: there is one layer in one direction, and `lengths` stands in for a packed sequence.
params:
  reverse: {type: bool, default: false, doc: run from the end of each sequence to its start}
dims:
  T: {min: 1}
  K: H
  G: 4
inputs:
  x: T N I
  weight_ih: (G H) I
  weight_hh: (G H) K
  bias_ih: {shape: (G H), default: 0}
  bias_hh: {shape: (G H), default: 0}
  h0: {shape: N H, default: 0, doc: the hidden state before the first step}
  c0: {shape: N H, default: 0, doc: the cell before the first step}
  lengths: {shape: N, dtype: int, default: 2 ** 62, values: 0..T + 2, doc: of each sequence; y is zero past it}
outputs:
  y: T N H
  h_n: {shape: N H, doc: the hidden state after the last step}
  c_n: {shape: N H, doc: the cell after the last step}
gradient: [x, weight_ih, weight_hh, bias_ih, bias_hh, h0, c0]
compute: |
  def at(t): return t + reverse * (T - 1 - 2 * t)
  def before(t, n, k): return hidden[t - 1, n, k] if t > 0 else h0[n, k]
  def cell_before(t, n, h): return cell[t - 1, n, h] if t > 0 else c0[n, h]

  given[t, n, g, h] = bias_ih[g, h] + bias_hh[g, h] + sum(x[t, n, i] * weight_ih[g, h, i] for i in I)
  for t in T:
      gate[t, n, g, h] = given[at(t), n, g, h] + sum(before(t, n, k) * weight_hh[g, h, k] for k in K)
      cell[t, n, h] = (
          sigmoid(gate[t, n, 1, h]) * cell_before(t, n, h) + sigmoid(gate[t, n, 0, h]) * tanh(gate[t, n, 2, h])
          if at(t) < lengths[n] else cell_before(t, n, h))
      hidden[t, n, h] = (
          sigmoid(gate[t, n, 3, h]) * tanh(cell[t, n, h]) if at(t) < lengths[n] else before(t, n, h))
  c_n[n, h] = cell[T - 1, n, h]
  y[t, n, h] = hidden[at(t), n, h] if t < lengths[n] else 0
  h_n[n, h] = hidden[T - 1, n, h]
examples:
  # Three gates are half open, and the cell's input is 1. So the cell goes from 3 to 2 and 1.5.
  - inputs: {x: [[[1]], [[1]]], weight_ih: [[0], [0], [99], [0]], weight_hh: [[0], [0], [0], [0]], c0: [[3]]}
    outputs: {y: [[[0.482014]], [[0.452574]]], c_n: [[1.5]]}
