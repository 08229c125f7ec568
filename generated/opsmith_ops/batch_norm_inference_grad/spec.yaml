# Derived by opsmith from the spec of batch_norm_inference. Do not edit.
name: batch_norm_inference_grad
doc: 'Gradients of batch_norm_inference with respect to x, weight and bias.'
backward_of: batch_norm_inference
params:
  eps: {type: float, default: 1e-05, min: 0, doc: added to the variance}
inputs:
  x: N C S...
  running_mean: C
  running_var: {shape: C, values: 0..4}
  weight: C
  bias: C
  dy: {shape: N C S..., default: 0}
outputs:
  dx: {shape: N C S..., dtype: like x}
  dweight: {shape: C, dtype: like weight}
  dbias: {shape: C, dtype: like bias}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, dy, dx]
compute: |
  dx[n, c, s] = dy[n, c, s] * weight[c] * rsqrt(running_var[c] + eps)
  dweight_sum[c] = sum(dy[n, c, s] * (x[n, c, s] - running_mean[c]) for n in N for s in S)
  dweight[c] = rsqrt(running_var[c] + eps) * dweight_sum[c] if dweight_sum[c] != 0 else 0
  dbias[c] = sum(dy[n, c, s] for n in N for s in S)
