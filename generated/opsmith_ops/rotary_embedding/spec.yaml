doc: Rotates R pairs of features by the angles of their position. Features past the first 2 R stay as they are.
params:
  interleaved: {type: bool, default: false, doc: pair neighbours instead of features R apart}
inputs:
  x: {shape: B... L D, doc: L positions of D features}
  cos: {shape: B... L R, broadcast: B}
  sin: {shape: B... L R, broadcast: B}
outputs:
  y: B... L D
require:
  - {that: 2 * R <= D, else: cos and sin can have at most one angle for each pair of features}
gradient: [x]
compute: |
  def turn(b, l, d, angle, partner, side): return (
      x[b, l, d] * cos[b, l, angle] + side * x[b, l, partner] * sin[b, l, angle])

  y[b, l, d] = (
      x[b, l, d] if d >= 2 * R else
      (turn(b, l, d, d // 2, d + 1, -1) if d % 2 == 0 else turn(b, l, d, d // 2, d - 1, 1)) if interleaved else
      (turn(b, l, d, d, d + R, -1) if d < R else turn(b, l, d, d - R, d - R, 1)))
examples:
  # The first pair turns by a right angle, and the second by two.
  - inputs: {x: [[1, 2, 3, 4, 5]], cos: [[0, -1]], sin: [[1, 0]]}
    outputs: {y: [[-3, -2, 1, -4, 5]]}
  - inputs: {x: [[1, 2, 3, 4]], cos: [[0, -1]], sin: [[1, 0]]}
    params: {interleaved: true}
    outputs: {y: [[-2, 1, -3, -4]]}
