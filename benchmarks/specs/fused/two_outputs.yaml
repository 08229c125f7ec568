doc: The product before and after its activation.
inputs: {x: N I, w: O I}
outputs: {a: N O, y: N O}
compute: |
  a[n, o] = linear(x, w)
  y[n, o] = relu(a[n, o])
