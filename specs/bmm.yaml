doc: |
  The product of each pair of matrices in two batches, which broadcast against each other.

  Cost: the direct sum of products. Winograd's, FFT and Strassen's algorithms need fewer multiplications, and
  round worse.
dims:
  B: {rank: 0..4}
inputs:
  x: {shape: B... N M, broadcast: B}
  mat2: {shape: B... M P, broadcast: B}
outputs:
  y: B... N P
layouts:
  transposed: [mat2]
gradient: [x, mat2]
compute: |
  y[b, n, p] = sum(x[b, n, m] * mat2[b, m, p] for m in M)
examples:
  - inputs: {x: [[[1, 2]], [[3, 4]]], mat2: [[[1, 0], [10, 1]], [[0, 1], [-1, 100]]]}
    outputs: {y: [[[21, 2]], [[-4, 403]]]}
