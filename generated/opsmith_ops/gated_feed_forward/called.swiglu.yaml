doc: Multiplies x by the SiLU of a gate.
inputs:
  gate: S...
  x: S...
outputs:
  y: S...
gradient: [gate, x]
compute: |
  y[s] = gate[s] * sigmoid(gate[s]) * x[s]
examples:
  - inputs: {gate: [0, 1, 100], x: [5, 2, 3]}
    outputs: {y: [0, 1.462117, 300]}
