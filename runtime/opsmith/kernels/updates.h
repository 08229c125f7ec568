// Sparse updates. A `col` is a place that tokens are sent to, and a `row` runs over the result's other indices.
// There is a work-item for each row and each sorted entry of `sorts.h`. That of a place's first entry takes them all.

#define UPDATE_POSITION(count) \
    const index_t unit = (index_t)get_group_id(0) * GROUP + get_local_id(0); \
    const index_t row = unit % ROWS, nth = unit / ROWS; \
    if (nth >= count) return

#define PLACE(sorted, entry) (index_t)((ulong)sorted[entry] >> 32)

#define OPEN_RUN(sorted) \
    const size_t start = (size_t)BATCH_OF(row) * TOKENS; \
    const index_t col = PLACE(sorted, start + nth); \
    if (col >= COLS || (nth && PLACE(sorted, start + nth - 1) == col)) return

#define HAS_TERMS(starts, row, tokens, bucket, buckets) true
#define FOR_RUN(sorted) for (size_t entry = start + nth; entry < start + TOKENS && PLACE(sorted, entry) == col; entry++)
#define TOKEN(sorted) (uint)sorted[entry]
