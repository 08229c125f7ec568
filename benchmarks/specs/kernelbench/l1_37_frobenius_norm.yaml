doc: Divides a tensor by its Frobenius norm.
inputs: {x: S...}
outputs: {y: S...}
compute: |
  norm = sqrt(sum(x[s] ** 2 for s in S))
  y[s] = x[s] / norm
