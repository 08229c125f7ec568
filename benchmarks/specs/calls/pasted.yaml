doc: The same as `called`, with the statements written out.
dims: {G: 8, P: H + 3 - R, Q: W + 3 - S}
inputs: {x: {shape: N C H W, outside: 0}, w: (G K) C R S, gain: (G K)}
outputs: {y: N (G K) P Q}
compute: |
  a[n, g, k, p, q] = sum(x[n, c, p + r - 1, q + s - 1] * w[g, k, c, r, s] for c in C for r in R for s in S)
  centre[n, g] = mean(a[n, g, k, p, q] for k in K for p in P for q in Q)
  spread[n, g] = mean((a[n, g, k, p, q] - centre[n, g]) ** 2 for k in K for p in P for q in Q)
  y[n, g, k, p, q] = silu((a[n, g, k, p, q] - centre[n, g]) * rsqrt(spread[n, g] + 1e-5) * gain[g, k])
