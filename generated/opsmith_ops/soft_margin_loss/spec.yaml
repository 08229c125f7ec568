doc: |
  The logistic loss log(1 + exp(-target * x)), for targets of 1 and -1.

  Unlike PyTorch: a large loss stays finite where `exp` overflows.
inputs:
  x: S...
  target: S...
outputs:
  loss: S...
  sum: ""
  mean: ""
gradient: [x]
compute: |
  loss[s] = softplus(-target[s] * x[s])
  sum = sum(loss[s] for s in S)
  mean = sum / size(S)
examples:
  # log(2) is 0.693147.
  - inputs: {x: [0, 200], target: [1, -1]}
    outputs: {loss: [0.693147, 200], sum: 200.6931, mean: 100.3466}
