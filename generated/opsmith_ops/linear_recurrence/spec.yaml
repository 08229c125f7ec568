doc: Each step decays the last state and adds an input, as in a gated linear layer or a discounted return.
dims:
  T: {min: 1}
inputs:
  x: N T D
  decay: {shape: N T D, values: -1..1, doc: the share of the last state that each step keeps}
  h0: {shape: N D, default: 0, doc: the state before the first step}
outputs:
  h: N T D
gradient: [x, decay, h0]
compute: |
  for t in T:
      h[n, t, d] = decay[n, t, d] * (h[n, t - 1, d] if t > 0 else h0[n, d]) + x[n, t, d]
examples:
  - inputs: {x: [[[1], [2], [4]]], decay: [[[0.5], [-1], [0]]], h0: [[10]]}
    outputs: {h: [[[6], [-4], [4]]]}
