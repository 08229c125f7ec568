# Derived by opsmith from the spec of gated_feed_forward. Do not edit.
name: gated_feed_forward_grad
doc: 'Gradients of gated_feed_forward with respect to x, gate_weight, up_weight and down_weight.'
backward_of: gated_feed_forward
inputs:
  x: N... D
  gate_weight: F D
  up_weight: F D
  down_weight: E F
  dy: {shape: N... E, default: 0}
outputs:
  dx: {shape: N... D, dtype: like x}
  dgate_weight: {shape: F D, dtype: like gate_weight}
  dup_weight: {shape: F D, dtype: like up_weight}
  ddown_weight: {shape: E F, dtype: like down_weight}
narrow: [gate, up, hidden, dhidden, dup, dgate]
compute: |
  gate[n, f] = sum(x[n, d] * gate_weight[f, d] for d in D)
  up[n, f] = sum(x[n, d] * up_weight[f, d] for d in D)
  hidden[n, f] = gate[n, f] * sigmoid(gate[n, f]) * up[n, f]
  dhidden[n, f] = sum(dy[n, e] * down_weight[e, f] for e in E)
  dup[n, f] = dhidden[n, f] * sigmoid(gate[n, f]) * gate[n, f]
  dx_sum[n, d] = sum(dup[n, f] * up_weight[f, d] for f in F)
  dgate[n, f] = (dhidden[n, f] * sigmoid(gate[n, f]) * up[n, f]
      * (1 + gate[n, f] * (1 - sigmoid(gate[n, f]))))
  dx_sum2[n, d] = sum(dgate[n, f] * gate_weight[f, d] for f in F)
  dx[n, d] = dx_sum[n, d] + dx_sum2[n, d]
  dgate_weight[f, d] = sum(dgate[n, f] * x[n, d] for n in N)
  dup_weight[f, d] = sum(dup[n, f] * x[n, d] for n in N)
  ddown_weight[e, f] = sum(dy[n, e] * hidden[n, f] for n in N)
