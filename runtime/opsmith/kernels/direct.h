// The direct schedule. A work-item takes BLOCKS blocks of HEIGHT rows by STEPS vectors of WIDTH cols, and its rows
// lie TEAMS apart. The terms come in runs of RUN, which move both sides by constant steps. On a GPU the terms of a
// run also share their checks.
//
// With VECTORS_OF_TERMS, a vector holds WIDTH terms of one result, and a block has STEPS cols.

#define COL_STEP (VECTORS_OF_TERMS ? 1 : WIDTH)
#define TERM_STRIDE (VECTORS_OF_TERMS ? WIDTH : 1)
#define FOR_ROWS UNROLL for (int i = 0; i < HEIGHT; i++)
#define FOR_COL_VECTORS UNROLL for (int j = 0; j < STEPS; j++)
#define FOR_BLOCK FOR_ROWS FOR_COL_VECTORS
#define OWN_ROW(nth) (top + (nth) * TEAMS + down)

#define left_COUNT HEIGHT
#define right_COUNT STEPS
#define FOR_OWN(side) UNROLL for (int p = 0; p < side##_COUNT; p++)

// Offsets wrap around, and pointers do not.
#define SIGNED(step) (sizeof(index_t) == 4 ? (long)(int)(step) : (long)(step))

// The places, and the least and the most that they add to each coordinate.
#define LOCATE_OWN(side, place, end) \
    index_t side##_places[side##_COUNT][side##_CHECKS + 1], side##_ends[2][side##_CHECKS + 1]; \
    FOR_OWN(side) { \
        LOCATE_PLACE(side, side##_places[p], place, end); \
        FOR_QUANTITIES(side) { \
            const index_t share = side##_places[p][nth]; \
            if (p == 0 || SIGNED(share) < SIGNED(side##_ends[0][nth])) side##_ends[0][nth] = share; \
            if (p == 0 || SIGNED(share) > SIGNED(side##_ends[1][nth])) side##_ends[1][nth] = share; \
        } \
    }

#define LOCATE_RUN(side, term) \
    global const side##_bits *side##_from[side##_COUNT]; \
    bool side##_counts[side##_COUNT], side##_inside[side##_COUNT]; \
    index_t side##_term[side##_CHECKS + 1]; \
    FOR_QUANTITIES(side) side##_term[nth] = OF_TERM(side, nth, term); \
    GO_TO_TERM(side, 0)

// An element that is not read may lie outside its buffer, where no pointer may point.
// NVIDIA's compiler makes no use of that rule, so its inner loop is spared the choice.
#define READ_OFFSET(side) (NVIDIA || (side##_GIVEN && counts && inside) ? offset : 0)

#define GO_TO_TERM(side, later) \
    FOR_OWN(side) { \
        index_t of_term[side##_CHECKS + 1]; \
        FOR_QUANTITIES(side) of_term[nth] = side##_term[nth] + (later) * side##_INNER(nth); \
        LOCATE_ELEMENT(side, side##_places[p], of_term, true); \
        side##_from[p] = ADDRESS(side, READ_OFFSET(side)), side##_counts[p] = counts, side##_inside[p] = inside; \
    }

// Whether all places pass a side's checks at a term of the run. A CPU then reads them without a branch for each.
#define DEFINE_PASSES(side) \
    HELPER bool side##_passes(const args_t args, index_t ends[2][side##_CHECKS + 1], index_t *of_run, index_t later) { \
        bool passes = true; \
        FOR_QUANTITIES(side) if (nth) { \
            const index_t of_term = of_run[nth] + later * side##_INNER(nth); \
            passes &= (ends[0][nth] + of_term < side##_LIMIT(nth)) & (ends[1][nth] + of_term < side##_LIMIT(nth)); \
        } \
        return passes; \
    }
DEFINE_PASSES(left)
DEFINE_PASSES(right)
#define IS_INTERIOR(term) \
    (left_passes(args, left_ends, left_term, term) && right_passes(args, right_ends, right_term, term))

// A side's factors `nth` terms on: a vector for each place, or where GRAIN is 1 a value for all its lanes.
#define READ_FACTORS(side, nth, interior) \
    acc_vector side##_factors[side##_COUNT]; \
    FOR_OWN(side) { \
        const bool counts = interior || side##_counts[p], inside = interior || side##_inside[p]; \
        side##_run run = UNSEEN_ZERO; \
        if (side##_GIVEN && counts && inside) \
            run = *(global const side##_run *)(side##_from[p] + (nth) * SIGNED(side##_INNER(0))); \
        SET_FACTORS(side, run); \
    }
#define SET_FACTORS(side, run) \
    acc_union factors; \
    if (side##_RAW && side##_GRAIN == WIDTH) factors.whole = *(private acc_vector_of_##side *)&run; \
    else FOR_GRAIN(side) factors.lanes[lane] = FACTOR(side, RUN_LANE(side, run, lane), counts, inside); \
    side##_factors[p] = side##_GRAIN == 1 ? (acc_vector)factors.lanes[0] : factors.whole
#define ADD_PRODUCTS(term, interior) \
    do { \
        READ_FACTORS(right, term, interior); \
        READ_FACTORS(left, term, interior); \
        FOR_BLOCK sums[i][j] += left_factors[i] * right_factors[j]; \
    } while (0)
typedef acc_vector acc_vector_of_left __attribute__((aligned(left_ALIGNMENT)));
typedef acc_vector acc_vector_of_right __attribute__((aligned(right_ALIGNMENT)));

#if VECTORS_OF_TERMS
HELPER acc_t sum_of_lanes(acc_union sums) {
    UNROLL for (int apart = WIDTH / 2; apart; apart /= 2)
        UNROLL for (int lane = 0; lane < apart; lane++) sums.lanes[lane] += sums.lanes[lane + apart];
    return sums.lanes[0];
}
#define RESULT(down, across) sum_of_lanes(results[down][across])
#else
#define RESULT(down, across) results[down][(across) / WIDTH].lanes[(across) % WIDTH]
#endif
#define FOR_RESULT_VECTORS(how) \
    how for (int i = 0; i < BLOCKS * HEIGHT; i += ALONG_ROWS ? LANES : 1) \
        how for (int j = 0; j < TILE_COLS; j += ALONG_ROWS ? 1 : LANES)
