doc: |
  Turns the heads of T tokens by their angles, and writes their keys and values into the cache.
  The heads are G of keys, G of values, and then those of the queries.
dims:
  E: 2 * R
  J: 2
require:
  - 2 * G <= A
inputs:
  heads: A T E
  cosine: T R
  sine: T R
  positions: {shape: T, dtype: int, values: 0..S}
  cache: J G S E
outputs:
  new_cache: J G S E
  turned: A T E
compute: |
  turned[a, t, e] = rotary_embedding(heads, cosine, sine)
  new_cache[j, g, s, e] = last(
      (turned[g, t, e] if j == 0 else heads[G + g, t, e] for t in T if s == positions[t]),
      default=cache[j, g, s, e])
examples:
  # A right angle turns the key, and not the value.
  - inputs:
      heads: [[[1, 2]], [[3, 4]]]
      cosine: [[0]]
      sine: [[1]]
      positions: [1]
      cache: [[[[7, 7], [7, 7]]], [[[8, 8], [8, 8]]]]
    outputs: {new_cache: [[[[7, 7], [-2, 1]]], [[[8, 8], [3, 4]]]]}
