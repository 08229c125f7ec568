doc: |
  Multiplies the last axis of x by the transposed weight, and adds an optional bias.

  Cost: the direct sum of products. Winograd's, FFT and Strassen's algorithms need fewer multiplications, and
  round worse.

  Unlike PyTorch: the weight has two axes, and the bias has one element for each output and does not broadcast.
inputs:
  x: N... I
  weight: O I
  bias: {shape: O, default: 0}
outputs:
  y: N... O
layouts:
  transposed: [weight]
gradient: [x, weight, bias]
compute: |
  y[n, o] = bias[o] + sum(x[n, i] * weight[o, i] for i in I)
examples:
  - inputs: {x: [[1, 2, 3]], weight: [[1, 0, -1], [1, 10, 100]], bias: [5, 1000]}
    outputs: {y: [[3, 1321]]}
