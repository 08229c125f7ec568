doc: |
  Writes new keys or values into a cache. With `out=cache`, only their places are touched. The last of several
  rows for one place wins, and a row whose position is out of range is dropped.
inputs:
  cache: B H S D
  rows: B H T D
  positions: {shape: B T, dtype: int, broadcast: B, values: -1..S}
outputs:
  new_cache: B H S D
compute: |
  new_cache[b, h, s, d] = last((rows[b, h, t, d] for t in T if s == positions[b, t]), default=cache[b, h, s, d])
examples:
  - inputs: {cache: [[[[1], [2], [3]]]], rows: [[[[7], [8], [9]]]], positions: [1, -1, 1]}
    outputs: {new_cache: [[[[1], [9], [3]]]]}
