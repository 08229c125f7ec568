doc: |
  A plain recurrent layer.

  Unlike PyTorch: there is one layer in one direction, and `lengths` stands in for a packed sequence.
params:
  nonlinearity: {type: choice, of: [tanh, relu], default: tanh, doc: applied at each step}
  reverse: {type: bool, default: false, doc: run from the end of each sequence to its start}
dims:
  T: {min: 1}
  K: H
inputs:
  x: T N I
  weight_ih: H I
  weight_hh: H K
  bias_ih: {shape: H, default: 0}
  bias_hh: {shape: H, default: 0}
  h0: {shape: N H, default: 0, doc: the state before the first step}
  lengths: {shape: N, dtype: int, default: 2 ** 62, values: 0..T + 2, doc: of each sequence; y is zero past it}
outputs:
  y: T N H
  h_n: {shape: N H, doc: the state after the last step}
gradient: [x, weight_ih, weight_hh, bias_ih, bias_hh, h0]
compute: |
  def at(t): return t + reverse * (T - 1 - 2 * t)
  def before(t, n, k): return hidden[t - 1, n, k] if t > 0 else h0[n, k]
  def activate(v): return tanh(v) if nonlinearity == "tanh" else relu(v)

  given[t, n, h] = bias_ih[h] + bias_hh[h] + sum(x[t, n, i] * weight_ih[h, i] for i in I)
  for t in T:
      total[t, n, h] = given[at(t), n, h] + sum(before(t, n, k) * weight_hh[h, k] for k in K)
      hidden[t, n, h] = activate(total[t, n, h]) if at(t) < lengths[n] else before(t, n, h)
  y[t, n, h] = hidden[at(t), n, h] if t < lengths[n] else 0
  h_n[n, h] = hidden[T - 1, n, h]
examples:
  # Backwards, the first sequence has the states 5, 12 and 25. The second ends after two steps.
  - inputs: {x: [[[1], [1]], [[2], [2]], [[3], [9]]], weight_ih: [[1]], weight_hh: [[2]], h0: [[1], [0]], lengths: [3, 2]}
    params: {nonlinearity: relu, reverse: true}
    outputs: {y: [[[25], [5]], [[12], [2]], [[5], [0]]], h_n: [[25], [5]]}
