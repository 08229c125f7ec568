doc: |
  Looks up one row of weight for each index.

  Unlike PyTorch: there is no `max_norm`, and only `embedding_backward` takes `padding_idx`.
inputs:
  indices: {shape: T..., dtype: int, values: 0..V}
  weight: V D
outputs:
  y: T... D
gradient: [weight]
compute: |
  y[t, d] = weight[indices[t], d]
examples:
  - inputs: {indices: [[2, 0, 2]], weight: [[1, 2], [3, 4], [5, 6]]}
    outputs: {y: [[[5, 6], [1, 2], [5, 6]]]}
