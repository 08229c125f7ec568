doc: The cosines and sines by which the rotary embedding turns each token.
inputs:
  positions: {shape: T, dtype: int, values: 0..99}
  frequency: R
outputs:
  cosine: T R
  sine: T R
compute: |
  cosine[t, r] = cos(positions[t] * frequency[r])
  sine[t, r] = sin(positions[t] * frequency[r])
examples:
  - inputs: {positions: [0, 2], frequency: [0.5]}
    outputs: {cosine: [[1], [0.540302]], sine: [[0], [0.841471]]}
