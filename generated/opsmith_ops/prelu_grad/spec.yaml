# Derived by opsmith from the spec of prelu. Do not edit.
name: prelu_grad
doc: Gradients of prelu with respect to x and weight.
backward_of: prelu
dims:
  W: {min: 1}
inputs:
  x: 'N (W K)? S...'
  weight: W
  dy: {shape: 'N (W K)? S...', default: 0}
outputs:
  dx: {shape: 'N (W K)? S...', dtype: like x}
  dweight: {shape: W, dtype: like weight}
require:
  - {that: W == 1 or K == 1, else: weight must have one element or one for each channel}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dx[n, w, k, s] = dy[n, w, k, s] if x[n, w, k, s] > 0 else dy[n, w, k, s] * weight[w]
  dweight[w] = sum(dy[n, w, k, s] * x[n, w, k, s] for n in N for k in K for s in S if not x[n, w, k, s] > 0)
