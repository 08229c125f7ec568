doc: A 3-D transposed convolution with strides, padding and dilation.
inputs: {x: N C D H W, weight: C K T R S}
outputs: {y: N K O P Q}
compute: |
  y[n, k, o, p, q] = conv_transpose(x, weight, stride=2, pad_left=1, dilation=2)
