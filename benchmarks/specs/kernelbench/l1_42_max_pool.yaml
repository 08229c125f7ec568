doc: A 2-D max pooling with overlapping windows.
inputs: {x: N C H W}
outputs: {y: N C P Q}
compute: |
  y[n, c, p, q] = max_pool(x, kernel_size=4, stride=1, pad_left=1).y
