doc: |
  Gradient of embedding with respect to its weight.

  Unlike PyTorch: an index that is out of range is ignored.
params:
  num_weights: {type: int, min: 0, doc: number of rows of dweight}
  padding_idx: {type: int, default: -1, min: -1, doc: a row that gets no gradient; -1 for none}
  scale_grad_by_freq: {type: bool, default: false, doc: divide each row by the number of its occurrences}
dims:
  V: num_weights
inputs:
  dy: T... D
  indices: {shape: T..., dtype: int, values: 0..V}
outputs:
  dweight: V D
backward_of: {operator: embedding, num_weights: V}
compute: |
  count[v] = sum(1 for t in T if indices[t] == v)
  dweight[v, d] = 0 if v == padding_idx else (
      sum(dy[t, d] for t in T if indices[t] == v) / (max(count[v], 1) if scale_grad_by_freq else 1))
examples:
  - inputs: {dy: [[1, 2], [3, 4], [10, 20], [5, 6]], indices: [2, 0, 2, 3]}
    params: {num_weights: 4, padding_idx: 3}
    outputs: {dweight: [[3, 4], [0, 0], [11, 22], [0, 0]]}
