// The direct schedule. A work-item takes BLOCKS blocks of HEIGHT rows by STEPS vectors of WIDTH cols, and its rows
// lie TEAMS apart. The terms come in runs of RUN, which share their checks and move both sides by constant steps.

#define FOR_ROWS UNROLL for (int i = 0; i < HEIGHT; i++)
#define FOR_COL_VECTORS UNROLL for (int j = 0; j < STEPS; j++)
#define FOR_BLOCK FOR_ROWS FOR_COL_VECTORS
#define OWN_ROW(nth) (top + (nth) * TEAMS + down)

#define left_COUNT HEIGHT
#define right_COUNT STEPS
#define FOR_OWN(side) UNROLL for (int p = 0; p < side##_COUNT; p++)

#define LOCATE_OWN(side, place, end) \
    index_t side##_places[side##_COUNT][side##_CHECKS + 1]; \
    FOR_OWN(side) LOCATE_PLACE(side, side##_places[p], place, end)

#define LOCATE_RUN(side, term) \
    global const side##_bits *side##_from[side##_COUNT]; \
    bool side##_counts[side##_COUNT], side##_inside[side##_COUNT]; \
    index_t side##_term[side##_CHECKS + 1]; \
    FOR_QUANTITIES(side) side##_term[nth] = OF_TERM(side, nth, term); \
    FOR_OWN(side) { \
        LOCATE_ELEMENT(side, side##_places[p], side##_term, true); \
        side##_from[p] = ADDRESS(side, offset), side##_counts[p] = counts, side##_inside[p] = inside; \
    }

// Offsets wrap around, and pointers do not.
#define SIGNED(step) (sizeof(index_t) == 4 ? (long)(int)(step) : (long)(step))

// A side's factors for one term: a vector for each place, or where GRAIN is 1 a value for all its lanes.
#define READ_FACTORS(side, nth) \
    acc_vector side##_factors[side##_COUNT]; \
    FOR_OWN(side) { \
        side##_run run = 0; \
        if (side##_GIVEN && side##_counts[p] && side##_inside[p]) \
            run = *(global const side##_run *)(side##_from[p] + (nth) * SIGNED(side##_INNER(0))); \
        acc_union factors; \
        if (side##_RAW && side##_GRAIN == WIDTH) factors.whole = *(private acc_vector_of_##side *)&run; \
        else FOR_GRAIN(side) \
            factors.lanes[lane] = FACTOR(side, RUN_LANE(side, run, lane), side##_counts[p], side##_inside[p]); \
        side##_factors[p] = side##_GRAIN == 1 ? (acc_vector)factors.lanes[0] : factors.whole; \
    }
typedef acc_vector acc_vector_of_left __attribute__((aligned(left_ALIGNMENT)));
typedef acc_vector acc_vector_of_right __attribute__((aligned(right_ALIGNMENT)));

#define RESULT(down, across) results[down][(across) / WIDTH].lanes[(across) % WIDTH]
#define FOR_RESULT_VECTORS(how) \
    how for (int i = 0; i < BLOCKS * HEIGHT; i += ALONG_ROWS ? LANES : 1) \
        how for (int j = 0; j < TILE_COLS; j += ALONG_ROWS ? 1 : LANES)
