# The operator takes its name from this file. What follows is a working example: replace it with yours.
doc: Centres each row of x, then scales it.

# Arguments that are not tensors. Types: float, int, bool, axis, ints, choice.
params:
  gain: {type: float, default: 1, doc: multiplies the result}

# A shape lists dims, which take their sizes from the call. `D` is one axis, and `B...` any number of them.
# Tensors hold floats of any width, unless they have a `dtype`. An input with a `default` may be left out.
inputs:
  x: B... D
  weight: {shape: D, default: 1}
outputs:
  y: B... D

# Each statement assigns an output or a temporary, for every value of its indices: `b` runs over B, `d` over D.
# Reductions (sum, mean, max, min, prod, argmax...) are generator expressions, and may have an `if`.
compute: |
  centre[b] = mean(x[b, d] for d in D)
  y[b, d] = (x[b, d] - centre[b]) * weight[d] * gain

# To get the gradient as a second operator, list the inputs to differentiate by:
# gradient: [x, weight]

# Results that you worked out yourself. The suite holds both the kernels and the reference to them.
examples:
  - inputs: {x: [[1, 2, 6]]}
    params: {gain: 2}
    outputs: {y: [[-4, -2, 6]]}
