doc: Stands for the contraction schedule in a stored package.
dims:
  R: {min: 1}
  H: 2 * P + R
inputs:
  x: K P
  w: K C R
outputs:
  y: C H
compute: |
  y[c, h] = sum(x[k, p] * w[k, c, r] for k in K for r in R for p in P if h == 2 * p + r)
