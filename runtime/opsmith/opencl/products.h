// The loops of a contraction. A work-group computes TILE_ROWS x TILE_COLS results for one `batch` and `phase`,
// and a work-item HEIGHT rows of STEPS vectors.
//
// The sum runs over taps, and over DEPTH values of `k` for each. A tap fixes the summed indices that shift the
// left operand's coordinates. Rows of one phase share the taps that solve their equations, so no tap is wasted.
// `taps` holds where each phase's entries begin, then for each entry: the tap, its shift of the left offset,
// and its shift of each of the CHECKS coordinates. Out of range, the first EXCLUDING of those drop the term,
// and the others read the left operand's padding.

#define TILE_ROWS (HEIGHT * TEAMS)
#define TILE_VECTORS (STEPS * TEAM)
#define TILE_COLS (TILE_VECTORS * LANES)
#define ENTRY(field) taps[PHASES + 1 + entry * (2 + CHECKS) + (field)]
#define FOR_CHECKS UNROLL for (int check = 0; check < CHECKS; check++)
#define FOR_TILE UNROLL for (int i = 0; i < HEIGHT; i++) UNROLL for (int j = 0; j < STEPS; j++)

typedef union { acc_t lanes[LANES]; acc_vector whole; } acc_union;

// A work-item's rows come in bands, so that each band is one vector in local memory.
#define BANDED (HEIGHT % LANES == 0)
#define BAND (BANDED ? LANES : 1)
#define TILE_ROW(i) (((i) / BAND * TEAMS + down) * BAND + (i) % BAND)
#define TILE_COL(j) (((j) / LANES * TEAM + across) * LANES + (j) % LANES)

// A lone work-item reads the right operand where it lies.
#define LOCAL_TILES \
    local acc_t left_stage[2][TILE_DEPTH][TILE_ROWS + BANDED * LANES] __attribute__((aligned(sizeof(acc_vector)))); \
    local acc_vector right_stage[2][GROUP > 1 ? TILE_DEPTH * TILE_VECTORS : 1]; \
    global const acc_vector *right_slice = 0, *right_before = 0
#define SYNCHRONISE if (GROUP > 1) barrier(CLK_LOCAL_MEM_FENCE)

// Each work-item fetches RUNS runs of LANES neighbouring `k`. Work-items lie as the left operand does in memory.
#define ALL_RUNS (TILE_ROWS * TILE_DEPTH / LANES)
#define RUNS ((ALL_RUNS + GROUP - 1) / GROUP)
#define RUN (item + run * GROUP)
#define RUN_ROW (DEPTH_FIRST ? RUN / (TILE_DEPTH / LANES) : RUN % TILE_ROWS)
#define RUN_K ((DEPTH_FIRST ? RUN % (TILE_DEPTH / LANES) : RUN / TILE_ROWS) * LANES)
#define FOR_RUNS UNROLL_STEPS for (int run = 0; run < RUNS; run++) if (ALL_RUNS % GROUP == 0 || RUN < ALL_RUNS)
#define K_EXISTS(k) (!SHALLOW || slice * TILE_DEPTH + (k) < DEPTH)

#define RIGHT_SIZE (TILE_DEPTH * TILE_VECTORS)
#define RIGHT_RUNS (GROUP > 1 ? (RIGHT_SIZE + GROUP - 1) / GROUP : 0)
#define FOR_RIGHT_RUNS UNROLL for (int run = 0; run < RIGHT_RUNS; run++) if (RIGHT_SIZE % GROUP == 0 || RUN < RIGHT_SIZE)

// A row past the end stands in for row 0. Its results are never stored.
#define LOCATE_LEFT_RUNS \
    index_t run_offsets[RUNS], run_coordinates[RUNS][CHECKS + 1]; \
    FOR_RUNS { \
        const index_t row = ROW_EXISTS(top + RUN_ROW) ? top + RUN_ROW : 0; \
        run_offsets[run] = LEFT_AT(row); \
        FOR_CHECKS run_coordinates[run][check] = COORDINATE(check, row); \
    }

#define FETCHED(buffer) \
    VECTOR_OF(buffer##_TYPE) left_runs[RUNS]; \
    bool run_counts[RUNS], run_inside[RUNS]; \
    acc_vector right_runs[RIGHT_RUNS + 1]; \
    right_before = right_slice

#define FETCH_SLICE(buffer) \
    { \
        FOR_RUNS { \
            bool counts = true, inside = true; \
            FOR_CHECKS { \
                const bool within = run_coordinates[run][check] + ENTRY(2 + check) < LIMIT(check); \
                if (check < EXCLUDING) counts &= within; else inside &= within; \
            } \
            run_counts[run] = counts, run_inside[run] = inside; \
            const index_t start = run_offsets[run] + ENTRY(1), k = slice * TILE_DEPTH + RUN_K; \
            const bool wanted = buffer##_GIVEN && counts && inside; \
            left_runs[run] = ZEROS(buffer##_TYPE); \
            if (LEFT_MODE == ALIGNED) { \
                if (wanted && K_EXISTS(RUN_K)) \
                    JOIN(buffer##_TYPE, _load)(&left_runs[run], buffer + (index_t)(start + DEPTH_AT(k))); \
            } else if (wanted) FOR_ALL_LANES if (K_EXISTS(RUN_K + lane)) \
                SET_BITS(left_runs[run], buffer##_, buffer[start + DEPTH_AT(k + lane)]); \
        } \
        const index_t line = ((batch * PANELS + panel) * TAP_COUNT + ENTRY(0)) * SLICES + slice; \
        right_slice = (global const acc_vector *)packed + line * RIGHT_SIZE; \
        FOR_RIGHT_RUNS right_runs[run] = right_slice[RUN]; \
    }

#define FOR_FETCHED FOR_RUNS FOR_ALL_LANES
#define LEFT_LANE(buffer) JOIN(buffer##_TYPE, _unpack)(GET_BITS(left_runs[run], buffer##_))
#define LEFT_INSIDE run_inside[run]
#define STAGE_LEFT(side, value) \
    left_stage[side][RUN_K + lane][RUN_ROW] = run_counts[run] && K_EXISTS(RUN_K + lane) ? (value) : 0
#define STAGE_RIGHT(side) FOR_RIGHT_RUNS right_stage[side][RUN] = right_runs[run]

// A long sum is banked every SPILL turns, which bounds its depth. The bank stays out of the registers.
#define PRODUCTS \
    acc_vector products[HEIGHT][STEPS]; \
    volatile acc_vector bank[HEIGHT][STEPS]; \
    FOR_TILE products[i][j] = 0; \
    if (SPILL) FOR_TILE bank[i][j] = 0

#define MULTIPLY_SLICE(side) \
    { \
        UNROLL_STEPS for (int k = 0; k < TILE_DEPTH; k++) { \
            acc_t lefts[HEIGHT]; \
            acc_vector rights[STEPS]; \
            UNROLL for (int i = 0; i < HEIGHT; i += BAND) { \
                local const acc_t *from = &left_stage[side][k][TILE_ROW(i)]; \
                acc_union band; \
                if (BANDED) band.whole = *(local const acc_vector *)from; else band.lanes[0] = *from; \
                UNROLL for (int lane = 0; lane < BAND; lane++) lefts[i + lane] = band.lanes[lane]; \
            } \
            UNROLL for (int j = 0; j < STEPS; j++) { \
                const int at = k * TILE_VECTORS + j * TEAM + across; \
                rights[j] = GROUP > 1 ? right_stage[side][at] : right_before[at]; \
            } \
            FOR_TILE products[i][j] += lefts[i] * rights[j]; \
        } \
        if (SPILL && turn % (SPILL + !SPILL) == 0) FOR_TILE bank[i][j] += products[i][j], products[i][j] = 0; \
    }

#define RESULTS \
    acc_union results[HEIGHT][STEPS]; \
    FOR_TILE results[i][j].whole = SPILL ? bank[i][j] + products[i][j] : products[i][j]

#undef COL
#define COL col
#define AT_RESULT(i, j) \
    for (index_t row = top + TILE_ROW(i), col = panel * TILE_COLS + TILE_COL(j), active = ROW_EXISTS(row), once = 1; \
         once; once = 0)

#define FOR_RESULT_VECTORS \
    UNROLL_STEPS for (int i = 0; i < HEIGHT; i += ALONG_ROWS ? LANES : 1) \
        UNROLL_STEPS for (int j = 0; j < STEPS * LANES; j += ALONG_ROWS ? 1 : LANES) \
            AT_RESULT(i, j) FOR_WHOLE_THEN_PARTIAL IF_VECTOR_EXISTS
#define RESULT_LANE (ALONG_ROWS ? results[i + lane][j / LANES].lanes[j % LANES] : results[i][j / LANES].lanes[lane])

#define FOR_RESULT_ELEMENTS \
    ROLLED for (int nth = 0; nth < HEIGHT * STEPS * LANES; nth++) \
        AT_RESULT(nth % HEIGHT, nth / HEIGHT) if (active && col < COLS)
