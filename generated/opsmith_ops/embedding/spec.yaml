doc: Looks up one row of weight for each index.
inputs:
  indices: {shape: T..., dtype: int, values: 0..V}
  weight: V D
outputs:
  y: T... D
compute: |
  y[t, d] = weight[indices[t], d]
examples:
  - inputs: {indices: [[2, 0, 2]], weight: [[1, 2], [3, 4], [5, 6]]}
    outputs: {y: [[[5, 6], [1, 2], [5, 6]]]}
