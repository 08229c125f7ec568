# Derived by opsmith from the spec of linear_cross_entropy. Do not edit.
name: linear_cross_entropy_grad
doc: Gradients of linear_cross_entropy with respect to x and weight.
backward_of: linear_cross_entropy
params:
  ignore_index: {type: int, default: -100, doc: a target that has no loss}
inputs:
  x: N I
  weight: C I
  target: {shape: N, dtype: int, values: [0..C, ignore_index]}
  dloss: {shape: N, default: 0}
outputs:
  dx: {shape: N I, dtype: like x}
  dweight: {shape: C I, dtype: like weight}
narrow: [share, dlogit]
compute: |
  logit[n, c] = sum(x[n, i] * weight[c, i] for i in I)
  top[n] = max(logit[n, c] for c in C)
  share[n, c] = exp(logit[n, c] - top[n])
  total[n] = sum(share[n, c] for c in C)
  dtotal[n] = dloss[n] / total[n] if target[n] != ignore_index else 0
  dlogit[n, c] = ((-dloss[n] if c == target[n] and target[n] != ignore_index else 0)
      + (dtotal[n] * share[n, c] if dtotal[n] != 0 else 0))
  dx[n, i] = sum(dlogit[n, c] * weight[c, i] for c in C)
  dweight[c, i] = sum(dlogit[n, c] * x[n, i] for n in N)
