# Derived by opsmith from the spec of dequantize. Do not edit.
name: dequantize_grad
doc: Gradients of dequantize with respect to scale.
backward_of: dequantize
inputs:
  x: {shape: S..., dtype: [int8, uint8]}
  scale: {shape: S..., broadcast: true, doc: the step between two integers}
  zero_point: {shape: S..., dtype: [int8, uint8], broadcast: true, default: 0, doc: the integer that stands for 0}
  dy: {shape: S..., default: 0}
outputs:
  dscale: {shape: S..., dtype: like scale, sum_to: scale}
layouts:
  channels_last: [x, dy]
compute: |
  dscale[s] = dy[s] * (x[s] - zero_point[s])
