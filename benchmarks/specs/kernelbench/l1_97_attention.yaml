doc: Scaled dot-product attention without a mask.
inputs: {query: N H L E, key: N H S E, value: N H S V}
outputs: {y: N H L V}
compute: |
  y[n, h, l, v] = scaled_dot_product_attention(query, key, value)
