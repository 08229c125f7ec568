// The thin schedule, for few rows. A work-group takes a small tile and shares out its terms, so that the cols' operand
// is read once, straight into registers. In each warp, 8 places lie beside 4 runs of terms.
//
// With MATRICES, tensor cores multiply those runs. Else a work-item reads every row, and multiplies by itself.

#undef OWN_PLACE
#undef OWN_TERM
#define OWN_PLACE(side) (item / 4 % side##_PLACE_LANES)

#ifdef COMPUTES
// The cols' operand is computed from its inputs. A work-item's terms are then neighbours, a *span*, and it loads the
// IN_A_SPAN elements that an input has for them at once. With 0 there, they lie apart and are loaded one by one.
#undef TERM_STEP
#define TERM_STEP(side) side##_GRAIN
#define SPAN (right_TERMS * right_GRAIN)
#define OWN_TERM(side) ((item / 32 * 4 + item % 4) * SPAN)
#define FOR_SPANS UNROLL for (int p = 0; p < right_PLACES; p++)
#define LOCATE_SPAN \
    const index_t span = (first_turn + turn) * (TILE_DEPTH / SPAN) + OWN_TERM(right) / SPAN; \
    const bool exists = EVEN || span * SPAN < terms; \
    const index_t opening = (exists ? span : 0) * SPAN, row = 0, col = AT_MOST(start + SLICE_PLACE(right), COLS - 1)

// While a turn computes, the next one's elements come into the cache. A wrong address does no harm.
#if NVIDIA
#define PREFETCH_LINE(address) asm volatile("prefetch.global.L2 [%0];" ::"l"(address))
#else
#define PREFETCH_LINE(address) (void)0
#endif

#define SIZE_OF(stem) (int)sizeof(JOIN(stem##TYPE, _bits))
#define SPAN_BYTES(stem) (stem##IN_A_SPAN * SIZE_OF(stem))
#define SPANS(access) \
    uint access##_span[right_PLACES][SPAN_BYTES(access##_) / 4 + 1]; \
    JOIN(access##_TYPE, _bits) access##_single[right_PLACES]
#define FETCH_SPAN(access) \
    do { \
        const index_t term = opening; \
        global const JOIN(access##_TYPE, _bits) *from = access##_BUFFER + access##_AT(row, col); \
        uint *to = access##_span[p]; \
        if (access##_IN_A_SPAN > 1 && turn + 1 < turns) PREFETCH_LINE(from + TILE_DEPTH / SPAN * access##_IN_A_SPAN); \
        if (access##_IN_A_SPAN == 1) access##_single[p] = *from; \
        else if (SPAN_BYTES(access##_) % 16) UNROLL for (int nth = 0; nth < SPAN_BYTES(access##_) / 4; nth++) \
            to[nth] = ((global const uint *)from)[nth]; \
        else UNROLL for (int nth = 0; nth < SPAN_BYTES(access##_) / 4; nth += 4) { \
            const uint4 four = ((global const uint4 *)from)[nth / 4]; \
            to[nth] = four.s0, to[nth + 1] = four.s1, to[nth + 2] = four.s2, to[nth + 3] = four.s3; \
        } \
    } while (0)
#define SPAN_BYTE(stem) (lane * stem##IN_A_SPAN / SPAN * SIZE_OF(stem))
#define IN_SPAN(access) \
    JOIN(access##_TYPE, _unpack)(access##_IN_A_SPAN == 0 ? access##_BUFFER[access##_AT(row, col)] : \
                                 access##_IN_A_SPAN == 1 ? access##_single[p] : \
                                 (JOIN(access##_TYPE, _bits))(access##_span[p][SPAN_BYTE(access##_) / 4] >> SPAN_BYTE(access##_) % 4 * 8))
#define PACK_SPAN(elements) \
    UNROLL for (int unit = 0; unit < SPAN / 2; unit++) \
        ((private uint *)&right_runs[unit / 4][p])[unit % 4] = exists ? JOIN(OPERAND, _pair)(elements[2 * unit], elements[2 * unit + 1]) : 0
#else
#define OWN_TERM(side) ((item / 32 * side##_TERMS * 4 + item % 4) * side##_GRAIN)
#endif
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
