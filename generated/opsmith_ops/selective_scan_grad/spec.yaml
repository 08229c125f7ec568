# Derived by opsmith from the spec of selective_scan. Do not edit.
name: selective_scan_grad
doc: 'Gradients of selective_scan with respect to x, delta, a, b, c, skip and h0.'
backward_of: selective_scan
dims:
  T: {min: 1}
inputs:
  x: N T D
  delta: {shape: N T D, values: 0..2, doc: the size of each step}
  a: {shape: D S, values: '-2..0', doc: the rate at which each part of the state decays}
  b: {shape: N T S, doc: how x enters the state}
  c: {shape: N T S, doc: how the state enters y}
  skip: {shape: D, default: 0, doc: how x enters y}
  h0: {shape: N D S, default: 0, doc: the state before the first step}
  dy: {shape: N T D, default: 0}
  dh_n: {shape: N D S, default: 0}
outputs:
  dx: {shape: N T D, dtype: like x}
  ddelta: {shape: N T D, dtype: like delta}
  da: {shape: D S, dtype: like a}
  db: {shape: N T S, dtype: like b}
  dc: {shape: N T S, dtype: like c}
  dskip: {shape: D, dtype: like skip}
  dh0: {shape: N D S, dtype: like h0}
compute: |
  for t in T:
      h_before[n, t, d, s] = h[n, t - 1, d, s] if t >= 1 else 0
      h[n, t, d, s] = (exp(delta[n, t, d] * a[d, s]) * (h_before[n, t, d, s] if t > 0 else h0[n, d, s])
          + delta[n, t, d] * x[n, t, d] * b[n, t, s])
  for t in reversed(T):
      dh_later[n, t, d, s] = dh_before[n, t + 1, d, s] if t + 1 < T else 0
      dh[n, t, d, s] = (dh_later[n, t, d, s] + (dh_n[n, d, s] if t == T - 1 else 0)
          + (dy[n, t, d] * c[n, t, s] if dy[n, t, d] != 0 else 0))
      dh_before[n, t, d, s] = (dh[n, t, d, s] * exp(delta[n, t, d] * a[d, s])
          if dh[n, t, d, s] != 0 and t > 0 else 0)
  dx_sum[n, t, d] = sum(dh[n, t, d, s] * b[n, t, s] for s in S if dh[n, t, d, s] != 0)
  dx[n, t, d] = (dy[n, t, d] * skip[d] if dy[n, t, d] != 0 else 0) + delta[n, t, d] * dx_sum[n, t, d]
  ddelta[n, t, d] = sum(dh[n, t, d, s]
      * ((h_before[n, t, d, s] if t > 0 else h0[n, d, s]) * exp(delta[n, t, d] * a[d, s]) * a[d, s]
      + b[n, t, s] * x[n, t, d]) for s in S if dh[n, t, d, s] != 0)
  db[n, t, s] = sum(dh[n, t, d, s] * delta[n, t, d] * x[n, t, d] for d in D if dh[n, t, d, s] != 0)
  dc[n, t, s] = sum(dy[n, t, d] * h[n, t, d, s] for d in D if dy[n, t, d] != 0)
  dh0[n, d, s] = sum(dh[n, t, d, s] * exp(delta[n, t, d] * a[d, s]) for t in T
      if dh[n, t, d, s] != 0 and t <= 0)
  da[d, s] = sum(dh[n, t, d, s] * (h_before[n, t, d, s] if t > 0 else h0[n, d, s])
      * exp(delta[n, t, d] * a[d, s]) * delta[n, t, d] for n in N for t in T if dh[n, t, d, s] != 0)
  dskip[d] = sum(dy[n, t, d] * x[n, t, d] for n in N for t in T if dy[n, t, d] != 0)
