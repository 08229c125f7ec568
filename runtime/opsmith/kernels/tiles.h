// The contraction schedule. A work-item holds HEIGHT rows of STEPS vectors of WIDTH cols. Its rows come in bands of
// WIDTH, so that both sides are read from local memory as vectors.

#define BANDS (HEIGHT / WIDTH)
#define FOR_BLOCK UNROLL for (int i = 0; i < HEIGHT; i++) UNROLL for (int j = 0; j < STEPS; j++)
#define FOR_WIDTH(name) UNROLL for (int name = 0; name < WIDTH; name++)

// Neighbours lie along the output's memory, ABREAST of them, in patches that are DEEP.
#define PATCHES ((ALONG_ROWS ? TEAMS : TEAM) / ABREAST)
#define LOCATE_ITEM \
    const uint item = get_local_id(0), patch = item / (ABREAST * DEEP); \
    const uint fast = patch % PATCHES * ABREAST + item % ABREAST, slow = patch / PATCHES * DEEP + item / ABREAST % DEEP; \
    const uint down = (ALONG_ROWS ? fast : slow) * WIDTH, across = (ALONG_ROWS ? slow : fast) * WIDTH

// Local memory holds two slices, each as [term][place] for the left side and then for the right one.
#define left_PITCH (TILE_ROWS + WIDTH)
#define right_PITCH (TILE_COLS + WIDTH)
#define SLICE_ELEMENTS (TILE_DEPTH * (left_PITCH + right_PITCH))
#define left_START 0
#define right_START (TILE_DEPTH * left_PITCH)
#define IN_SLICE(side, turn, term, place) \
    (shared + (((turn) & 1) * SLICE_ELEMENTS + side##_START + (term) * side##_PITCH + (place)))

#define STAGE_SLICE(side, turn) \
    FOR_TERMS(side) FOR_PLACES(side) { \
        acc_union run; \
        FOR_GRAIN(side) run.lanes[lane] = FETCHED_FACTOR(side, t, p, lane); \
        local acc_t *to = IN_SLICE(side, turn, OWN_TERM(side), OWN_PLACE(side)); \
        to += t * TERM_STEP(side) * side##_PITCH + p * PLACE_STEP(side); \
        if (!side##_ALONG_TERMS && side##_GRAIN == WIDTH) *(local acc_vector *)to = run.whole; \
        else FOR_GRAIN(side) to[lane * (side##_ALONG_TERMS ? side##_PITCH : 1)] = run.lanes[lane]; \
    }

// A long sum is banked now and then, which bounds its depth. The bank stays out of the registers.
#define OPEN_SUMS \
    acc_vector sums[HEIGHT][STEPS]; \
    volatile acc_vector bank[BANKED ? HEIGHT : 1][STEPS]; \
    FOR_BLOCK sums[i][j] = 0; \
    if (BANKED) FOR_BLOCK bank[i * BANKED][j] = 0
#define CLOSE_SUMS if (BANKED) FOR_BLOCK sums[i][j] += bank[i * BANKED][j]

#define MULTIPLY_SLICE(turn) \
    { \
        local const acc_t *own_lefts = IN_SLICE(left, turn, 0, down), *own_rights = IN_SLICE(right, turn, 0, across); \
        UNROLL for (int k = 0; k < TILE_DEPTH; k++) { \
            acc_union lefts[BANDS]; \
            acc_vector rights[STEPS]; \
            UNROLL for (int band = 0; band < BANDS; band++) \
                lefts[band].whole = *(local const acc_vector *)(own_lefts + k * left_PITCH + band * PASS_ROWS); \
            UNROLL for (int j = 0; j < STEPS; j++) \
                rights[j] = *(local const acc_vector *)(own_rights + k * right_PITCH + j * TEAM * WIDTH); \
            FOR_BLOCK sums[i][j] += lefts[i / WIDTH].lanes[i % WIDTH] * rights[j]; \
        } \
        if (BANKED && ((turn) + 1) % ((2 * STRETCH + TILE_DEPTH - 1) / TILE_DEPTH) == 0) \
            FOR_BLOCK bank[i * BANKED][j] += sums[i][j], sums[i][j] = 0; \
    }

// Each pass stages one band of every work-item.
#define STAGE_SUMS \
    UNROLL for (int j = 0; j < STEPS; j++) { \
        acc_union square[WIDTH], line; \
        FOR_WIDTH(i) square[i].whole = sums[pass * WIDTH + i][j]; \
        local acc_t *corner = shared + STAGED_AT(down, across); \
        FOR_WIDTH(a) { \
            FOR_WIDTH(b) line.lanes[b] = ALONG_ROWS ? square[b].lanes[a] : square[a].lanes[b]; \
            const int at = STAGED_AT(ALONG_ROWS ? 0 : a, j * TEAM * WIDTH + (ALONG_ROWS ? a : 0)); \
            *(local acc_vector *)(corner + at) = line.whole; \
        } \
    }
