# Derived by opsmith from the spec of embedding. Do not edit.
name: embedding_grad
doc: Gradients of embedding with respect to weight.
backward_of: embedding
inputs:
  indices: {shape: T..., dtype: int, values: 0..V}
  weight: V D
  dy: {shape: T... D, default: 0}
outputs:
  dweight: {shape: V D, dtype: like weight}
compute: |
  dweight[v, d] = sum(dy[t, d] for t in T if v == indices[t])
