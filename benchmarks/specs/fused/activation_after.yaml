doc: A bias and an activation after the product.
inputs: {x: N I, w: O I, bias: O}
outputs: {y: N O}
compute: |
  a[n, o] = linear(x, w, bias)
  y[n, o] = gelu(a[n, o])
