doc: A convolution, a batch norm by running statistics, and a ReLU.
params:
  stride: {type: ints, per: H, default: 1, min: 1, doc: step between windows}
  dilation: {type: ints, per: H, default: 1, min: 1, doc: step between the taps of a window}
  pad_left: {type: ints, per: H, default: 0, min: 0, doc: zeros before each spatial axis of x}
  pad_right: {type: ints, per: H, default: pad_left, min: 0, doc: zeros after each spatial axis of x}
  groups: {type: int, default: 1, min: 1, doc: number of independent groups of channels}
  eps: {type: float, default: 1e-5, min: 0, doc: added to the variance}
dims:
  H: {rank: 1..3}
inputs:
  x: N C H...
  w: K D R...
  running_mean: K
  running_var: {shape: K, values: 0..4}
  weight: K
  bias: K
outputs:
  y: N K P...
affine: {scale: weight, shift: bias}
layouts:
  channels_last: [x, w, y]
gradient: [x, w, weight, bias]
compute: |
  convolved[n, k, p] = conv_forward(
      x, w, stride=stride, dilation=dilation, pad_left=pad_left, pad_right=pad_right, groups=groups)
  normal[n, k, p] = batch_norm_inference(convolved, running_mean, running_var, weight, bias, eps=eps)
  y[n, k, p] = relu(normal[n, k, p])
examples:
  - inputs: {x: [[[1, 2, 3]]], w: [[[1, 10]]], running_mean: [26], running_var: [4], weight: [3], bias: [1]}
    params: {eps: 0}
    outputs: {y: [[[0, 10]]]}
