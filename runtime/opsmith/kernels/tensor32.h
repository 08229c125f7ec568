// The tensor32 schedule. Each float32 factor is the sum of a high and a low TF32 value, and three products of those
// stand for one. TEAMS warpgroups each take 64 rows across the whole tile, in slices of 32 terms.
//
// The left side goes from memory straight into the registers that tensor cores read. Four neighbours share two
// rows, and each takes 8 terms in the runs that memory offers. So the terms of a slice are permuted, and the right
// side follows suit on its way to local memory. There each of its places has a swizzled line, as in `tensor.h`.

#define TERM_AT(position) \
    ((position) % 4 * left_GRAIN + (position) / 4 / left_GRAIN * 4 * left_GRAIN + (position) / 4 % left_GRAIN)
#define POSITION_OF(term) \
    (((term) / (4 * left_GRAIN) * left_GRAIN + (term) % left_GRAIN) * 4 + (term) / left_GRAIN % 4)

// Where its places are neighbours in memory, a work-item takes whole chunks of 4 positions.
#undef SLICE_TERM
#define FIRST_POSITION (item / right_PLACE_LANES * right_TERMS)
#define SLICE_TERM(side) \
    (side##_ALONG_TERMS ? OWN_TERM(side) + t * TERM_STEP(side) : TERM_AT(FIRST_POSITION) + TERM_AT(t))

#define SUMS (TILE_COLS / 2)
#define FOR_SUMS UNROLL for (int nth = 0; nth < SUMS; nth++)
#define HALF_BYTES (TILE_COLS * 128)
#define HIGH(value) as_float(as_uint(value) + 0x1000u & 0xffffe000u)

// Fragments 0 to 3 hold the high parts of 8 positions each, and 4 to 7 the low ones.
#define SPLIT_LEFT \
    RELEASE_FRAGMENTS; \
    UNROLL for (int own = 0; own < 8; own++) UNROLL for (int p = 0; p < 2; p++) { \
        const float factor = FETCHED_FACTOR(left, own / left_GRAIN, p, own % left_GRAIN); \
        SET_FRAGMENT(own / 2, own % 2 * 2 + p, as_uint(HIGH(factor))); \
        SET_FRAGMENT(4 + own / 2, own % 2 * 2 + p, as_uint(factor - HIGH(factor))); \
    }

#define STAGED_BYTE(turn, position) \
    ((uint)(turn) % 2 * 2 * HALF_BYTES + SLICE_PLACE(right) * 128 + ((position) * 4 ^ SLICE_PLACE(right) % 8 * 16))
#if right_ALONG_TERMS && !(right_GRAIN == 4 && left_GRAIN == 1)
#define SPLIT_RIGHT(turn) \
    FOR_TERMS(right) FOR_PLACES(right) FOR_GRAIN(right) { \
        const float factor = FETCHED_FACTOR(right, t, p, lane); \
        local float *to = (local float *)shared + STAGED_BYTE(turn, POSITION_OF(SLICE_TERM(right) + lane)) / 4; \
        to[0] = HIGH(factor), to[HALF_BYTES / 4] = factor - HIGH(factor); \
    }
#else
#define SPLIT_RIGHT(turn) \
    UNROLL for (int t = 0; t < right_TERMS; t += 4 / right_GRAIN) FOR_PLACES(right) { \
        union { float lanes[4]; uint4 whole; } high, low; \
        UNROLL for (int own = 0; own < 4; own++) { \
            const float factor = FETCHED_FACTOR(right, t + own / right_GRAIN, p, own % right_GRAIN); \
            high.lanes[own] = HIGH(factor), low.lanes[own] = factor - HIGH(factor); \
        } \
        local uint4 *to = shared + STAGED_BYTE(turn, right_ALONG_TERMS ? SLICE_TERM(right) : FIRST_POSITION + t) / 16; \
        to[0] = high.whole, to[HALF_BYTES / 16] = low.whole; \
    }
#endif

// Tensor cores truncate. So the small products go first, and each slice's sum is added outside them.
#define DESCRIPTOR(turn, is_low, step) \
    ((ulong)(SHARED_ADDRESS(shared) % 0x40000 / 16 + (uint)(turn) % 2 * (HALF_BYTES / 8) + \
             ((is_low) * HALF_BYTES / 16 + (step) * 2 + (1 << 16))) | (ulong)(1024 / 16) << 32 | 1ul << 62)
#define FOR_FRAGMENTS UNROLL for (int step = 0; step < 4; step++)
#define START_SLICE(turn) \
    WARPGROUP_ARRIVE; \
    TF32_MULTIPLY(slice_sums, 4, DESCRIPTOR(turn, 0, 0), false); \
    FOR_FRAGMENTS if (step) TF32_MULTIPLY(slice_sums, 4 + step, DESCRIPTOR(turn, 0, step), true)
#define CONTINUE_SLICE(turn) FOR_FRAGMENTS TF32_MULTIPLY(slice_sums, step, DESCRIPTOR(turn, 1, step), true)
#define END_SLICE(turn) \
    FOR_FRAGMENTS TF32_MULTIPLY(slice_sums, step, DESCRIPTOR(turn, 0, step), true); \
    WARPGROUP_COMMIT
#define FINISH_SLICE \
    WARPGROUP_WAIT(0); \
    FOR_SUMS { \
        SETTLE(slice_sums[nth]); \
        sums[nth] += slice_sums[nth]; \
    }

// Past the end the last slice is fetched again, so that no branch comes between the multiplications.
#define LATER(turns_on) AT_MOST(turn + turns_on, turns - 1)

#define STAGE_SUMS \
    local float *corner = (local float *)shared + STAGED_AT(item / 4, item % 4 * 2); \
    UNROLL for (int nth = 0; nth < SUMS; nth += 2) { \
        local float *to = corner + STAGED_AT(nth / 2 % 2 * (GROUP / 4), nth / 4 * 8); \
        if (PAIRS_ARE_APART) to[0] = sums[nth], to[STAGED_AT(0, 1)] = sums[nth + 1]; \
        else *(local float2 *)to = (float2)(sums[nth], sums[nth + 1]); \
    }
