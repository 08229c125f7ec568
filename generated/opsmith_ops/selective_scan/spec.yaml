doc: |
  The state-space layer of Mamba: a linear recurrence whose step, input and output depend on the data.

  Cost: the state of every step is stored.
dims:
  T: {min: 1}
inputs:
  x: N T D
  delta: {shape: N T D, values: 0..2, doc: the size of each step}
  a: {shape: D S, values: -2..0, doc: the rate at which each part of the state decays}
  b: {shape: N T S, doc: how x enters the state}
  c: {shape: N T S, doc: how the state enters y}
  skip: {shape: D, default: 0, doc: how x enters y}
  h0: {shape: N D S, default: 0, doc: the state before the first step}
outputs:
  y: N T D
  h_n: {shape: N D S, doc: the state after the last step}
gradient: [x, delta, a, b, c, skip, h0]
compute: |
  for t in T:
      h[n, t, d, s] = (
          exp(delta[n, t, d] * a[d, s]) * (h[n, t - 1, d, s] if t > 0 else h0[n, d, s])
          + delta[n, t, d] * x[n, t, d] * b[n, t, s])
  y[n, t, d] = sum(h[n, t, d, s] * c[n, t, s] for s in S) + skip[d] * x[n, t, d]
  h_n[n, d, s] = h[n, T - 1, d, s]
examples:
  # One part of the state keeps everything, and the other nothing.
  - inputs: {x: [[[1], [2]]], delta: [[[1], [2]]], a: [[0, -inf]], b: [[[1, 1], [1, 3]]], c: [[[1, 1], [1, 10]]], skip: [100]}
    outputs: {y: [[[102], [325]]], h_n: [[[5, 12]]]}
