// The thin schedule, for few rows. A work-group takes a small tile and shares out its terms, so that the cols' operand
// is read once, straight into registers. In each warp, 8 places lie beside 4 runs of terms.
//
// With MATRICES, tensor cores multiply those runs. Else a work-item reads every row, and multiplies by itself.

#undef OWN_PLACE
#undef OWN_TERM
#define OWN_PLACE(side) (item / 4 % side##_PLACE_LANES)
#define OWN_TERM(side) ((item / 32 * side##_TERMS * 4 + item % 4) * side##_GRAIN)
#define FOR_LEFTS UNROLL for (int i = 0; i < left_PLACES; i++)

#if MATRICES
#define SHARERS (GROUP / 32)
#define OPEN_SUMS \
    FRAGMENTS; \
    float sums[left_PLACES][right_PLACES / 2][4] = {0}
#define FOR_BLOCK FOR_LEFTS UNROLL for (int j = 0; j < right_PLACES / 2; j++)
#define TO_FRAGMENTS(side, first) \
    FOR_PLACES(side) UNROLL for (int unit = 0; unit < 4; unit++) \
        SET_FRAGMENT(first + p, unit, ((private uint *)&side##_runs[t][p])[unit])
#define MULTIPLY_SLICE \
    UNROLL for (int t = 0; t < right_TERMS; t++) { \
        TO_FRAGMENTS(left, right_PLACES); \
        TO_FRAGMENTS(right, 0); \
        RELEASE_FRAGMENTS; \
        FOR_BLOCK RUNS_MULTIPLY(sums[i][j], 2 * j, 2 * j + 1, right_PLACES + i); \
        RELEASE_FRAGMENTS; \
    }
#define SHARE_SUMS \
    FOR_BLOCK UNROLL for (int own = 0; own < 4; own++) \
        shares[item / 32][i * 8 + item % 4 * 2 + own % 2][j * 16 + own / 2 * 8 + item / 4 % 8] = sums[i][j][own]

#else
#define SHARERS (GROUP / 8)
#define OPEN_SUMS acc_t sums[left_PLACES][right_PLACES] = {0}
#define FOR_BLOCK FOR_LEFTS UNROLL for (int j = 0; j < right_PLACES; j++)
#define MULTIPLY_SLICE \
    UNROLL for (int t = 0; t < right_TERMS; t++) FOR_GRAIN(right) FOR_BLOCK \
        sums[i][j] += FETCHED_FACTOR(left, t, i, lane) * FETCHED_FACTOR(right, t, j, lane)
#define SHARE_SUMS FOR_BLOCK shares[item / 32 * 4 + item % 4][i][j * 8 + item / 4 % 8] = sums[i][j]
#endif

#define FOR_OWN_RESULTS \
    ROLLED for (uint own = item; own < TILE_ROWS * TILE_COLS; own += GROUP) \
        if (RESULT_EXISTS(top + own / TILE_COLS, start + own % TILE_COLS))
