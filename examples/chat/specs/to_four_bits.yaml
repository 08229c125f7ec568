doc: Rounds a weight to the 4-bit integers of `linear_int4`. The 16 steps of each group span its values and zero.
params:
  group: {type: int, min: 2, doc: how many inputs share a scale}
dims:
  K: group // 2
require:
  - group % 2 == 0
inputs:
  weight: O (G K 2)
outputs:
  packed: {shape: O (G K), dtype: uint8}
  scale: {shape: O G, dtype: acc}
  zero_point: {shape: O G, dtype: uint8}
compute: |
  low[o, g] = min(min(weight[o, g, k, j] for k in K for j in range(2)), 0)
  high[o, g] = max(max(weight[o, g, k, j] for k in K for j in range(2)), 0)
  scale[o, g] = max(high[o, g] - low[o, g], 1e-20) / 15
  zero_point[o, g] = int(round(-low[o, g] / scale[o, g]))
  def code(o, g, k, j): return clamp(int(round(weight[o, g, k, j] / scale[o, g])) + zero_point[o, g], 0, 15)
  packed[o, g, k] = code(o, g, k, 0) + 16 * code(o, g, k, 1)
examples:
  - inputs: {weight: [[-6, 24, 0.4, 4.1]]}
    params: {group: 4}
    outputs: {packed: [[0xf0, 0x53]], scale: [[2]], zero_point: [[3]]}
