doc: An operation between the elements of two tensors, which broadcast against each other.
params:
  function:
    type: choice
    of: [add, sub, mul, div, pow, maximum, minimum]
    default: add
    doc: maximum and minimum pass NaN on
  alpha: {type: float, default: 1, doc: factor of other in add and sub}
inputs:
  x: {shape: S..., broadcast: true}
  other: {shape: S..., broadcast: true}
outputs:
  y: S...
layouts:
  channels_last: [x, other, y]
gradient: [x, other]
compute: |
  def combine(a, b): return (
      a + alpha * b if function == "add" else
      a - alpha * b if function == "sub" else
      a * b if function == "mul" else
      a / b if function == "div" else
      a ** b if function == "pow" else
      max(a, b) if function == "maximum" else
      min(a, b))

  y[s] = combine(x[s], other[s])
examples:
  - inputs: {x: [[10], [20]], other: [1, 2, 3]}
    params: {function: sub, alpha: 2}
    outputs: {y: [[8, 6, 4], [18, 16, 14]]}
