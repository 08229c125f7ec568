doc: |
  The feed-forward layer of Llama. It multiplies one projection by the SiLU of another, and projects back.

  In a 16-bit call the two projections and their product may be rounded to that type, as PyTorch's layers do.
inputs:
  x: N... D
  gate_weight: F D
  up_weight: F D
  down_weight: E F
outputs:
  y: N... E
gradient: [x, gate_weight, up_weight, down_weight]
narrow: [gate, up, hidden]
compute: |
  gate[n, f] = linear(x, gate_weight)
  up[n, f] = linear(x, up_weight)
  hidden[n, f] = swiglu(gate, up)
  y[n, e] = linear(hidden, down_weight)
examples:
  # The gates are 0 and 100, and so shut and open.
  - inputs: {x: [[1, 2]], gate_weight: [[2, -1], [0, 50]], up_weight: [[1, 1], [3, 0]], down_weight: [[7, 0.5]]}
    outputs: {y: [[150]]}
