# Derived by opsmith from the spec of bmm. Do not edit.
name: bmm_grad
doc: Gradients of bmm with respect to x and mat2.
backward_of: bmm
dims:
  B: {rank: 0..4}
inputs:
  x: {shape: B... N M, broadcast: B}
  mat2: {shape: B... M P, broadcast: B}
  dy: {shape: B... N P, default: 0}
outputs:
  dx: {shape: B... N M, dtype: like x, sum_to: x}
  dmat2: {shape: B... M P, dtype: like mat2, sum_to: mat2}
layouts:
  transposed: [mat2, dmat2]
compute: |
  dx[b, n, m] = sum(dy[b, n, p] * mat2[b, m, p] for p in P)
  dmat2[b, m, p] = sum(dy[b, n, p] * x[b, n, m] for n in N)
