doc: Cosine similarities.
inputs: {x: N I, w: O I}
outputs: {y: N O}
compute: |
  x_length[n] = sqrt(sum(x[n, i] ** 2 for i in I))
  w_length[o] = sqrt(sum(w[o, i] ** 2 for i in I))
  y[n, o] = sum(x[n, i] / x_length[n] * w[o, i] / w_length[o] for i in I)
