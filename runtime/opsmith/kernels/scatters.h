// Scatters. Each team takes vectors of results, and its members share the tokens in the bucket of each result.
// The sorted entries and the starts of the buckets are those of `sorts.h`.

#define COL_AT(block, step) (first + (index_t)((block) * STEPS + (step)) * TEAMS * LANES)

#define SCATTER_POSITION \
    SHARED_MEMORY; \
    const uint member = MEMBER, team = OWN_TEAM; \
    const index_t row = 0, first = ((index_t)get_group_id(0) * BLOCKS * STEPS * TEAMS + team) * LANES; \
    const bool active = true, full = false

// Each lane has a result, and so a slot.
#define SLOTS (STEPS * LANES)
#define SLOT (step * LANES + lane)
#define FOR_SLOTS EACH_LANE for (int own = 0; own < SLOTS; own++)

// The kernel's file says whether the lanes of a vector are IN_ONE_BUCKET. The first then stands for all.
#define ONE_BUCKET (IN_ONE_BUCKET && !RAGGED && STEPS == 1)
#define BUCKET (ONE_BUCKET ? 0 : SLOT)
#define FOR_BUCKETS UNROLL for (int own = 0; own < (ONE_BUCKET ? 1 : SLOTS); own++)
#define FOR_LANES_WITH_A_BUCKET UNROLL for (int lane = 0; lane < (ONE_BUCKET ? 1 : LANES); lane++) if (whole || LANE_EXISTS)

#define OPEN_BUCKETS(R, name) \
    OPEN_RUNS(R, name); \
    R##_t name##_levels[R##_BLOCKED ? 32 : 1][SLOTS]; \
    size_t entries[SLOTS]; \
    ulong taken = member; \
    uint lengths[SLOTS], runs = 0, pending = 0; \
    FOR_BUCKETS entries[own] = lengths[own] = 0

#define FIND_BUCKET(starts, row, tokens, bucket, buckets) \
    global const uint *bounds = starts + (row) * ((buckets) + 1) + (bucket); \
    entries[BUCKET] = (row) * (tokens) + bounds[0]; \
    lengths[BUCKET] = bounds[1] - bounds[0]

// A full turn takes DEPTH tokens while each slot has as many left, so that their loads overlap. Others take one.
#define FOR_TURNS \
    uint shortest = lengths[0], longest = lengths[0]; \
    FOR_BUCKETS shortest = min(shortest, lengths[own]), longest = max(longest, lengths[own]); \
    UNROLL for (int full = DEPTH > 1; full >= 0; full--) \
        for (; full ? taken + (DEPTH - 1) * TEAM < shortest : taken < longest; taken += TURN * TEAM)

#define TURN (full ? DEPTH : 1)
#define FOR_TOKENS_OF_TURN UNROLL for (int ahead = 0; ahead < TURN; ahead++)
#define HAS_TOKEN (full || taken < lengths[BUCKET])
#define TOKEN(sorted) (uint)sorted[entries[BUCKET] + taken + ahead * TEAM]
#define ADD_TOKEN(R, name, state) name##_run[SLOT] = R##_merge(name##_run[SLOT], state)

// Runs of terms are merged pairwise, as in `reducers.h`.
#define END_TURN(R, name) \
    if (R##_BLOCKED && (pending += TURN) >= 2 * RUN_LENGTH) { \
        int level = 0; \
        for (uint carries = ++runs; carries % 2 == 0; carries /= 2, level++) \
            FOR_SLOTS name##_run[own] = R##_merge(name##_levels[level][own], name##_run[own]); \
        FOR_SLOTS name##_levels[level][own] = name##_run[own], name##_run[own] = R##_none(); \
        pending = 0; \
    }

#define CLOSE_BUCKETS(R, name) \
    for (int level = 0; runs; runs /= 2, level++) \
        if (runs % 2) FOR_SLOTS name##_run[own] = R##_merge(name##_levels[level][own], name##_run[own]); \
    if (TEAM > 1) FOR_SLOTS { MERGE_MEMBERS(R, name##_run[own], TEAM, INTERLEAVED, TEAMS) }

#define BUCKET_RESULT(R, name) R##_result(name##_run[SLOT])
