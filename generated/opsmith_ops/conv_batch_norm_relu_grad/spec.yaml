# Derived by opsmith from the spec of conv_batch_norm_relu. Do not edit.
name: conv_batch_norm_relu_grad
doc: 'Gradients of conv_batch_norm_relu with respect to x, w, weight and bias.'
backward_of: conv_batch_norm_relu
params:
  stride: {type: ints, per: H, default: 1, min: 1, doc: step between windows}
  dilation: {type: ints, per: H, default: 1, min: 1, doc: step between the taps of a window}
  pad_left: {type: ints, per: H, default: 0, min: 0, doc: zeros before each spatial axis of x}
  pad_right: {type: ints, per: H, default: pad_left, min: 0, doc: zeros after each spatial axis of x}
  groups: {type: int, default: 1, min: 1, doc: number of independent groups of channels}
  eps: {type: float, default: 1e-05, min: 0, doc: added to the variance}
dims:
  H: {rank: 1..3}
  C: {size: Conv_forward_G * D}
  K: {size: Conv_forward_G * Conv_forward_K}
  R: {rank: H, min: 1}
  P: {rank: H, size: (H + pad_left + pad_right - dilation * (R - 1) - 1) // stride + 1}
  Conv_forward_G: {size: groups}
  Conv_forward_K: {}
inputs:
  x: {shape: N (Conv_forward_G D) H..., outside: '0.0'}
  w: {shape: (Conv_forward_G Conv_forward_K) D R...}
  running_mean: {shape: (Conv_forward_G Conv_forward_K)}
  running_var: {shape: (Conv_forward_G Conv_forward_K), values: 0..4}
  weight: {shape: (Conv_forward_G Conv_forward_K)}
  bias: {shape: (Conv_forward_G Conv_forward_K)}
  dy: {shape: N (Conv_forward_G Conv_forward_K) P..., default: 0}
outputs:
  dx: {shape: N (Conv_forward_G D) H..., dtype: like x}
  dw: {shape: (Conv_forward_G Conv_forward_K) D R..., dtype: like w}
  dweight: {shape: (Conv_forward_G Conv_forward_K), dtype: like weight}
  dbias: {shape: (Conv_forward_G Conv_forward_K), dtype: like bias}
require:
  - {that: K % Conv_forward_G == 0, else: 'conv_forward: an axis of w must split into (G K)'}
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, w, dy, dx, dw]
compute: |
  convolved[n, conv_forward_g, conv_forward_k, p] = sum(x[n, conv_forward_g, d, p * stride
      + r * dilation - pad_left] * w[conv_forward_g, conv_forward_k, d, r] for d in D for r in R)
  normal[n, conv_forward_g, conv_forward_k, p] = ((convolved[n, conv_forward_g, conv_forward_k, p]
      - running_mean[conv_forward_g, conv_forward_k])
      * rsqrt(running_var[conv_forward_g, conv_forward_k] + eps) * weight[conv_forward_g, conv_forward_k]
      + bias[conv_forward_g, conv_forward_k])
  dnormal[n, conv_forward_g, conv_forward_k, p] = (0
      if normal[n, conv_forward_g, conv_forward_k, p] <= 0 else dy[n, conv_forward_g, conv_forward_k, p])
  dconvolved[n, conv_forward_g, conv_forward_k, p] = (dnormal[n, conv_forward_g, conv_forward_k, p]
      * weight[conv_forward_g, conv_forward_k] * rsqrt(running_var[conv_forward_g, conv_forward_k] + eps)
      if dnormal[n, conv_forward_g, conv_forward_k, p] != 0 else 0)
  dx[n, conv_forward_g, d, h] = sum(dconvolved[n, conv_forward_g, conv_forward_k, p]
      * w[conv_forward_g, conv_forward_k, d, r] for conv_forward_k in Conv_forward_K for p in P for r in R
      if h == p * stride + r * dilation - pad_left)
  dw[conv_forward_g, conv_forward_k, d, r] = sum(dconvolved[n, conv_forward_g, conv_forward_k, p]
      * x[n, conv_forward_g, d, p * stride + r * dilation - pad_left] for n in N for p in P)
  dweight_sum[conv_forward_g, conv_forward_k] = sum(dnormal[n, conv_forward_g, conv_forward_k, p]
      * (convolved[n, conv_forward_g, conv_forward_k, p] - running_mean[conv_forward_g, conv_forward_k])
      for n in N for p in P if dnormal[n, conv_forward_g, conv_forward_k, p] != 0)
  dweight[conv_forward_g, conv_forward_k] = (rsqrt(running_var[conv_forward_g, conv_forward_k] + eps)
      * dweight_sum[conv_forward_g, conv_forward_k] if dweight_sum[conv_forward_g, conv_forward_k] != 0 else
      0)
  dbias[conv_forward_g, conv_forward_k] = sum(dnormal[n, conv_forward_g, conv_forward_k, p]
      for n in N for p in P)
