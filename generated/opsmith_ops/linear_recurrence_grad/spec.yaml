# Derived by opsmith from the spec of linear_recurrence. Do not edit.
name: linear_recurrence_grad
doc: 'Gradients of linear_recurrence with respect to x, decay and h0.'
backward_of: linear_recurrence
dims:
  T: {min: 1}
inputs:
  x: N T D
  decay: {shape: N T D, values: '-1..1', doc: the share of the last state that each step keeps}
  h0: {shape: N D, default: 0, doc: the state before the first step}
  dh: {shape: N T D, default: 0}
outputs:
  dx: {shape: N T D, dtype: like x}
  ddecay: {shape: N T D, dtype: like decay}
  dh0: {shape: N D, dtype: like h0}
compute: |
  for t in T:
      h_before[n, t, d] = h[n, t - 1, d] if t >= 1 else 0
      h[n, t, d] = decay[n, t, d] * (h_before[n, t, d] if t > 0 else h0[n, d]) + x[n, t, d]
  for t in reversed(T):
      dh_later[n, t, d] = dh_before[n, t + 1, d] if t + 1 < T else 0
      dh_total[n, t, d] = dh[n, t, d] + dh_later[n, t, d]
      dh_before[n, t, d] = dh_total[n, t, d] * decay[n, t, d] if t > 0 else 0
  dx[n, t, d] = dh_total[n, t, d]
  ddecay[n, t, d] = dh_total[n, t, d] * (h_before[n, t, d] if t > 0 else h0[n, d])
  dh0[n, d] = sum(dh_total[n, t, d] * decay[n, t, d] for t in T if t <= 0)
