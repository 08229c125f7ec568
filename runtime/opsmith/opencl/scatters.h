// Scatters. Each team takes vectors of results, and its members share the tokens in the bucket of each result.
// The sorted entries and the starts of the buckets are those of `sorts.h`.

#define COL_AT(block, step) (first + (index_t)((block) * STEPS + (step)) * TEAMS * LANES)

#define SCATTER_POSITION \
    SHARED_MEMORY; \
    const uint member = MEMBER, team = OWN_TEAM; \
    const index_t row = 0, first = ((index_t)get_group_id(0) * BLOCKS * STEPS * TEAMS + team) * LANES; \
    const bool active = true, full = false

// Goes through this member's share of a bucket. TOKEN(entry) is the flat position of each token.
#define FOR_BUCKET(entry, sorted, starts, row, tokens, bucket, buckets) \
    global const uint *entry##bounds = starts + (row) * ((buckets) + 1) + (bucket); \
    global const long *entry = sorted + (row) * (tokens); \
    const ulong entry##end = entry##bounds[1]; \
    for (ulong entry##nth = (ulong)entry##bounds[0] + member; entry##nth < entry##end; entry##nth += TEAM)

#define TOKEN(entry) (uint)entry[entry##nth]

#define MERGE_BUCKETS(R, name) \
    if (TEAM > 1) UNROLL for (int nth = 0; nth < STEPS * LANES; nth++) { \
        MERGE_MEMBERS(R, name##_run[nth], TEAM, INTERLEAVED, TEAMS) \
    }

#define BUCKET_RESULT(R, name) R##_result(name##_run[step * LANES + lane])
