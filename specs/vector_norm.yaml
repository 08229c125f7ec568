doc: The norm of any order along some axes.
params:
  axis: {type: axis, of: x, default: -1, doc: 'the axis that is reduced, or a list of them; an empty list means all'}
  keepdim: {type: bool, default: false, doc: keep those axes with length 1}
  ord: {type: float, default: 2, doc: 'inf and -inf give the extreme magnitudes, and 0 counts what is not zero'}
dims:
  O: {rank: axis}
  A: {at: axis}
  U: {at: axis, rank: keepdim, size: 1}
inputs:
  x: O... A... I...
outputs:
  y: O... U... I...
require:
  - {that: A > 0 or 0 <= ord < inf, else: a norm of this order needs at least one element}
gradient: [x]
compute: |
  def power(v): return v * v if ord == 2 else abs(v) if ord == 1 else v != 0 if ord == 0 else abs(v) ** ord
  def root(v): return v if ord == 0 or ord == 1 else 0 if v == 0 and ord > 0 else v ** (1 / ord)

  y[o, u, i] = (max(abs(x[o, a, i]) for a in A) if ord == inf else
                min(abs(x[o, a, i]) for a in A) if ord == -inf else
                root(sum(power(x[o, a, i]) for a in A)))
examples:
  - {inputs: {x: [3, 0, -4]}, outputs: {y: 5}}
  - {inputs: {x: [3, 0, -4]}, params: {ord: 1}, outputs: {y: 7}}
  - {inputs: {x: [3, 0, -4]}, params: {ord: 0}, outputs: {y: 2}}
  - {inputs: {x: [3, 1, -4]}, params: {ord: inf}, outputs: {y: 4}}
  - {inputs: {x: [3, 1, -4]}, params: {ord: -inf}, outputs: {y: 1}}
