doc: A 3-D transposed convolution in four groups, with strides and padding.
inputs: {x: N C D H W, weight: C J T R S}
outputs: {y: N K O P Q}
compute: |
  y[n, k, o, p, q] = conv_transpose(x, weight, stride=2, pad_left=(1, 2, 3), output_padding=1, groups=4)
