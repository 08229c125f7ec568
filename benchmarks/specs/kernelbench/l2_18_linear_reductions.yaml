doc: A linear layer and the sum of each row, then four reductions of that one value.
inputs: {x: N I, weight: O I, bias: O}
outputs: {y: N 1}
compute: |
  a[n, o] = linear(x, weight, bias)
  total[n, 0] = sum(a[n, o] for o in O)
  top[n, 0] = max(total[n, j] for j in range(1))
  average[n, 0] = mean(top[n, j] for j in range(1))
  once[n, 0] = logsumexp(average[n, j] for j in range(1))
  y[n, 0] = logsumexp(once[n, j] for j in range(1))
