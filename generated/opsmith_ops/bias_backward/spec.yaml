doc: Gradient of a per-channel bias.
backward_of: bias_forward
inputs:
  dy: N C S...
outputs:
  dbias: C
layouts:
  channels_last: [dy]
compute: |
  dbias[c] = sum(dy[n, c, s] for n in N for s in S)
examples:
  - inputs: {dy: [[[1, 2], [3, 4]], [[10, 20], [30, 40]]]}
    outputs: {dbias: [33, 77]}
