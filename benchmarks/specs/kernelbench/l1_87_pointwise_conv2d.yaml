doc: A 2-D convolution whose window is one pixel.
inputs: {x: N C H W, weight: K C 1 1}
outputs: {y: N K H W}
compute: |
  y[n, k, h, w] = conv_forward(x, weight)
