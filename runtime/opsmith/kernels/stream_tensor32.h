// The stream_tensor32 schedule. Each float32 factor is the sum of a high and a low TF32 value, as in `tensor32.h`.
// Tensor cores truncate, so the small products have sums of their own, and each 32 large ones are added outside.
//
// A line of a tile is 4 elements longer than a multiple of 8, so that no two of a warp's loads meet in a bank.

#define TILE_BYTE(stem, line, k) (((line) * stem##PITCH + (k)) * 4)
#define STAGED_AT(stem, turn, line, k) ((local const float *)shared)[(TILE_START(stem, turn) + TILE_BYTE(stem, line, k)) / 4]
#define HIGH(value) as_float(as_uint(value) + 0x1000u & 0xffffe000u)
#define QUAD (item % 32 / 4)

// Fragment 0 has the high and then the low parts of the right side, and two others those of the left.
#define SET_PARTS(high, high_unit, low, low_unit, factor) \
    do { \
        const float whole = factor; \
        SET_FRAGMENT(high, high_unit, as_uint(HIGH(whole))); \
        SET_FRAGMENT(low, low_unit, as_uint(whole - HIGH(whole))); \
    } while (0)
#define MULTIPLY_PARTS(large, small, left, factor) \
    do { \
        UNROLL for (int unit = 0; unit < 2; unit++) SET_PARTS(0, unit, 0, 2 + unit, factor); \
        RELEASE_FRAGMENTS; \
        WARP_TF32_MULTIPLY(small, left + 1, 0); \
        WARP_TF32_MULTIPLY(small, left, 2); \
        WARP_TF32_MULTIPLY(large, left, 0); \
        RELEASE_FRAGMENTS; \
    } while (0)

#define MULTIPLY_DOT(name, of_rows, of_cols) \
    do { \
        float small[2 * OWN_COLS]; \
        FOR_PAIRS name##_pairs[PAIR] = small[PAIR] = 0; \
        UNROLL for (int slice = 0; slice < name##_DEPTH; slice += 32) { \
            float large[2 * OWN_COLS]; \
            FOR_PAIRS large[PAIR] = 0; \
            UNROLL for (int k = slice; k < AT_MOST(slice + 32, name##_DEPTH); k += 8) { \
                UNROLL for (int unit = 0; unit < 4; unit++) \
                    SET_PARTS(1, unit, 2, unit, STAGED_AT(of_rows##_, 0, OWN_ROW(unit % 2), k + member + unit / 2 * 4)); \
                UNROLL for (int place = 0; place < TILE_COLS; place += 8) \
                    MULTIPLY_PARTS((large + place / 2), (small + place / 2), 1, \
                                   STAGED_AT(of_cols##_, turn, place + QUAD, k + member + unit * 4)); \
            } \
            FOR_PAIRS name##_pairs[PAIR] += large[PAIR]; \
        } \
        FOR_PAIRS name##_pairs[PAIR] += small[PAIR]; \
    } while (0)

// A member's two neighbouring cols count as its terms `member` and `member + 4`, so no weight changes hands.
#define HAND_OVER(name) \
    FOR_PAIRS SET_PARTS(name##_FRAGMENT + c / 2 * 2, c % 2 * 2 + r, name##_FRAGMENT + c / 2 * 2 + 1, c % 2 * 2 + r, name##_pairs[PAIR])
#define MULTIPLY_WEIGHTS(name, operand, turn) \
    UNROLL for (int place = 0; place < name##_PANEL; place += 8) { \
        float large[4] = {0}, small[4] = {0}; \
        UNROLL for (int k = 0; k < TILE_COLS; k += 8) \
            MULTIPLY_PARTS(large, small, name##_FRAGMENT + k / 4, \
                           STAGED_AT(operand##_, turn, k + member * 2 + unit, (uint)panel * name##_PANEL + place + QUAD)); \
        UNROLL for (int own = 0; own < 4; own++) name##_held[place / 2 + own] += large[own] + small[own]; \
    }
