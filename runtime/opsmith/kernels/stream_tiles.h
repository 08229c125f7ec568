// The stream schedule, for any device. Vectors of WIDTH run along the rows, and each is multiplied by single
// elements of the cols' operand. So the rows' operands are transposed once, and nothing is reduced across lanes.

#define AHEAD 0
#define OWN_ROW(r) (item / TEAM * HEIGHT + (r))
#define PAIR (c * HEIGHT + r)
#define SAME_IN_WARP(value) (value)

#if DOUBLE
typedef JOIN(double, WIDTH) acc_vector;
#else
typedef JOIN(float, WIDTH) acc_vector;
#endif
typedef union { acc_t lanes[WIDTH]; acc_vector whole; } acc_union;
#define ALIGNED_AS_VECTORS __attribute__((aligned(sizeof(acc_vector))))
#define PAIRS(array, count) acc_t array[HEIGHT * (count)] ALIGNED_AS_VECTORS

// A CPU's local memory may be small, and is no faster than its stack.
#if GPU
#define STAGED local
#define OPEN_MEMORY \
    local acc_t shared[SHARED_BYTES / sizeof(acc_t)] ALIGNED_AS_VECTORS; \
    OPEN_EXCHANGE
#define ACROSS_TEAM EXCHANGE
#else
#define STAGED private
#define OPEN_MEMORY acc_t shared[SHARED_BYTES / sizeof(acc_t)] ALIGNED_AS_VECTORS
#define ACROSS_TEAM(values, merge)
#endif
#define OF_COLS(type, array) STAGED type array[1][TILE_COLS]
#define SLOT_OF(turn) 0

#define STAGED_AT(stem, line, k) \
    shared[stem##START / sizeof(acc_t) + (stem##OF_COLS ? (line) * stem##PITCH + (k) : (k) * stem##PITCH + (line))]
#define FETCH_LINES(name, turn, start) \
    ROLLED for (uint nth = item / TEAM; nth < name##_LINES; nth += TEAMS) { \
        const line_t line = name##_line(PASSED, batch, (start) + nth); \
        const uint length = line.exists ? name##_INNER : 0; \
        for (size_t k = member; k < length; k += TEAM) \
            STAGED_AT(name##_, nth, k) = \
                name##_DENSE ? JOIN(name##_TYPE, _unpack)((name##_BUFFER + line.offset)[k]) : ELEMENT(name##_, line, k); \
        for (size_t k = length + member; k < name##_PADDED; k += TEAM) STAGED_AT(name##_, nth, k) = 0; \
    }

// Multiplies blocks of STEPS vectors by ACROSS single elements. `vector` is of `k` and `r`, and `single` of `k` and `c`.
#define FOR_BLOCK UNROLL for (int across = 0; across < ACROSS; across++) UNROLL for (int step = 0; step < STEPS; step++)
#define MULTIPLY_BLOCKS(results, count, depth, vector, single, adds) \
    UNROLL_STEPS for (int down = 0; down < HEIGHT; down += STEPS * WIDTH) \
        UNROLL_STEPS for (int along = 0; along < (count); along += ACROSS) { \
            acc_vector block[ACROSS][STEPS]; \
            FOR_BLOCK block[across][step] = UNSEEN_ZERO; \
            UNROLL_TERMS for (size_t k = 0; k < (depth); k++) FOR_BLOCK { \
                const int r = down + step * WIDTH, c = along + across; \
                block[across][step] += *(STAGED const acc_vector *)&vector * single; \
            } \
            FOR_BLOCK { \
                const int r = down + step * WIDTH, c = along + across; \
                private acc_vector *to = (private acc_vector *)&results[PAIR]; \
                *to = adds ? *to + block[across][step] : block[across][step]; \
            } \
        }
#if EFFORT == 2
#define UNROLL_TERMS _Pragma("unroll 4")
#else
#define UNROLL_TERMS ROLLED
#endif

#define MULTIPLY_DOT(name, of_rows, of_cols) \
    MULTIPLY_BLOCKS(name##_pairs, OWN_COLS, of_cols##_INNER, STAGED_AT(of_rows##_, OWN_ROW(r), k), \
                    STAGED_AT(of_cols##_, OWN_COL(c), k), false)

#if GPU
#define WEIGHT_AT(stem, col, r) shared[stem##WEIGHTS / sizeof(acc_t) + (col) * TILE_ROWS + OWN_ROW(r)]
#define HAND_OVER(name) FOR_PAIRS WEIGHT_AT(name##_, OWN_COL(c), r) = name##_pairs[PAIR]
#else
#define WEIGHT_AT(stem, col, r) stem##pairs[(col) * HEIGHT + (r)]
#define HAND_OVER(name)
#endif
#define MULTIPLY_WEIGHTS(name, operand, turn) \
    MULTIPLY_BLOCKS(name##_held, name##_PANEL / TEAM, TILE_COLS, WEIGHT_AT(name##_, k, r), \
                    STAGED_AT(operand##_, k, panel * name##_PANEL + OWN_COL(c)), true)

#define COMMIT_COPIES
#define AWAIT_COPIES(pending)
#define AWAIT_TILE AWAIT_GROUP
#define RELEASE_WEIGHTS AWAIT_GROUP
#define OPEN_BATCH
#define CLOSE_BATCH
#define AWAIT_BATCH
#define SETTLE_ALL(array, count)
