doc: Splits x in two along an axis, and multiplies the SiLU of the first half by the second.
params:
  axis: {type: axis, of: x, default: -1, doc: the axis that is halved}
dims:
  O: {rank: axis}
  T: 2
inputs:
  x: {shape: O... (T A) I..., doc: the gate and then the values}
outputs:
  y: O... A I...
gradient: [x]
compute: |
  gate[o, a, i] = x[o, 0, a, i]
  y[o, a, i] = gate[o, a, i] * sigmoid(gate[o, a, i]) * x[o, 1, a, i]
examples:
  - inputs: {x: [[0, 1, 100, 5, 2, 3]]}
    outputs: {y: [[0, 1.462117, 300]]}
