doc: |
  An operation between the elements of two tensors, which broadcast against each other.

  Unlike PyTorch: a result of 8 or 16 bits saturates, and does not wrap around.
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
overloads:
  int:
    doc: An operation between integers, whose result is one.
    params:
      function: {of: [add, sub, mul, pow, maximum, minimum]}
      alpha: {type: int}
    inputs:
      x: &integers {dtype: [int64, int32, int16, int8, uint8], values: -9..10}
      other: *integers
    outputs:
      y: {dtype: like x other}
    compute: |
      def combine(a, b): return (
          a + alpha * b if function == "add" else
          a - alpha * b if function == "sub" else
          a * b if function == "mul" else
          a ** b if function == "pow" else
          max(a, b) if function == "maximum" else
          min(a, b))

      y[s] = combine(x[s], other[s])
    examples:
      - inputs: {x: [16777216, 5], other: 1}
        outputs: {y: [16777217, 6]}
  ratio:
    doc: The quotient of integers, as a float.
    params:
      function: {of: [div], default: null}
      alpha: null
    inputs: {x: *integers, other: *integers}
    compute: y[s] = x[s] / other[s]
    examples:
      - inputs: {x: [1, -6], other: 4}
        params: {function: div}
        outputs: {y: [0.25, -1.5]}
  int_float:
    doc: An operation between integers and floats.
    inputs: {x: *integers}
    gradient: [other]
    examples:
      - inputs: {x: [1, 2], other: 0.5}
        outputs: {y: [1.5, 2.5]}
  float_int:
    doc: An operation between floats and integers.
    inputs: {other: *integers}
    gradient: [x]
    examples:
      - inputs: {x: 0.5, other: [1, 2]}
        outputs: {y: [1.5, 2.5]}
