doc: |
  The hinge loss of each wrong class against the right one, averaged over the classes.

  Unlike PyTorch: `loss` has a batch axis when `x` has one, and not when `target` does. So it is a scalar for
  `x` of shape 5 and a target of shape 1, and has shape 1 for `x` of shape 1×5 and a scalar target.
params:
  p: {type: int, default: 1, min: 1, max: 2, doc: 2 squares each hinge}
  margin: {type: float, default: 1, doc: by how much the right class should lead}
dims:
  C: {min: 1}
inputs:
  x: N? C
  target: {shape: N?, dtype: int, values: 0..C}
  weight: {shape: C, default: 1, doc: of each class}
outputs:
  loss: N?
  sum: ""
  mean: ""
gradient: [x]
compute: |
  def hinge(v): return (v if p == 1 else v * v) if v > 0 else 0

  right[n] = x[n, target[n]]
  loss[n] = weight[target[n]] * sum(hinge(margin - right[n] + x[n, c]) for c in C if c != target[n]) / C
  sum = sum(loss[n] for n in N)
  mean = sum / N
examples:
  # The hinges are 0, 2 and 4 in the first row, and 1, 1 and 0 in the second.
  - inputs: {x: [[2, 0, 3, 5], [1, 1, 1, -5]], target: [0, 1], weight: [1, 3, 5, 7]}
    params: {p: 2}
    outputs: {loss: [5, 1.5], sum: 6.5, mean: 3.25}
