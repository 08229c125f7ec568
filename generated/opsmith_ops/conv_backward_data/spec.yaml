doc: |
  Gradient of a grouped 1-D, 2-D or 3-D convolution with respect to its input.

  Cost: the direct sum of products. Winograd's, FFT and Strassen's algorithms need fewer multiplications, and
  round worse.
backward_of: {operator: conv_forward, size: H}
params:
  size: {type: ints, per: H, min: 0, doc: spatial size of dx}
  stride: {type: ints, per: H, default: 1, min: 1, doc: step between windows}
  dilation: {type: ints, per: H, default: 1, min: 1, doc: step between the taps of a window}
  pad_left: {type: ints, per: H, default: 0, min: 0, doc: zeros before each spatial axis of x}
  pad_right: {type: ints, per: H, default: pad_left, min: 0, doc: zeros after each spatial axis of x}
  groups: {type: int, default: 1, min: 1, doc: number of independent groups of channels}
  dy_op: {type: choice, of: [identity, relu, scale], default: identity, doc: applied to dy first}
  w_op: {type: choice, of: [identity, relu, scale], default: identity, doc: applied to w first}
  dx_op: {type: choice, of: [identity, relu, scale], default: identity, doc: applied to dx last}
  dy_scale: {type: float, default: 1, doc: factor of dy if dy_op is scale}
  w_scale: {type: float, default: 1, doc: factor of w if w_op is scale}
  dx_scale: {type: float, default: 1, doc: factor of dx if dx_op is scale}
dims:
  G: groups
  R: {rank: 1..3, min: 1}
  H: {rank: R, size: size}
  P: {rank: R, size: (H + pad_left + pad_right - dilation * (R - 1) - 1) // stride + 1}
inputs:
  dy: N? (G K) P...
  w: (G K) C R...
outputs:
  dx: N? (G C) H...
layouts:
  channels_last: [dy, w, dx]
compute: |
  def apply(op, by, v): return max(v, 0) if op == "relu" else by * v if op == "scale" else v

  dx[n, g, c, h] = apply(dx_op, dx_scale, sum(
      apply(dy_op, dy_scale, dy[n, g, k, p]) * apply(w_op, w_scale, w[g, k, c, r])
      for k in K for r in R for p in P
      if h == p * stride + r * dilation - pad_left))
examples:
  # The windows start at -1, 1 and 3, so the first and last taps fall in the padding.
  - inputs: {dy: [[[1, 10, 100]]], w: [[[1, 2, 3]]]}
    params: {size: 5, stride: 2, pad_left: 1}
    outputs: {dx: [[[2, 13, 20, 130, 200]]]}
  - inputs: {dy: [[[1, -5], [2, 3]]], w: [[[1, 2]], [[10, 20]]]}
    params: {size: 4, dilation: 2, groups: 2, dy_op: relu, dx_op: scale, dx_scale: 0.5}
    outputs: {dx: [[[0.5, 0, 1, 0], [10, 15, 20, 30]]]}
