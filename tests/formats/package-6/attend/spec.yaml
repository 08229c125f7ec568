inputs: {q: B L E, k: B S E, x: B S V}
outputs: {y: B L V}
narrow: [w]
compute: |
  score[b, l, s] = sum(q[b, l, e] * k[b, s, e] for e in E) if s <= l else -inf
  w[b, l, s] = softmax(score)
  y[b, l, v] = sum(w[b, l, s] * x[b, s, v] for s in S)
