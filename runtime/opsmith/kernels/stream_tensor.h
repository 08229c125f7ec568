// The stream_tensor schedule: 16-bit operands. The weights are rounded, and stay in registers for their product.
//
// A tile lies in blocks of 64 elements of each line, swizzled as in `tensor.h`. A dot reads it along its lines, and
// a product across them.

#define TILE_BYTE(stem, line, k) ((k) / 64 * (stem##LINES * 128) + (line) * 128 + ((k) % 64 * 2 ^ (line) % 8 * 16))
#define FOR_SIXTEENS(count) UNROLL for (int k = 0; k < (count); k += 16)

#define HAND_OVER(name) \
    UNROLL for (int unit = 0; unit < OWN_COLS; unit++) \
        SET_FRAGMENT(name##_FRAGMENT + unit / 4, unit % 4, JOIN(OPERAND, _pair)(name##_pairs[2 * unit], name##_pairs[2 * unit + 1]))

#if WARPGROUPS
#define DESCRIPTOR(stem, turn, byte, leading) \
    ((ulong)(SHARED_ADDRESS(shared) % 0x40000 / 16 + (turn) % 2 * (stem##BYTES / 16) + (byte) / 16 + \
             (stem##START / 16 + ((leading) / 16 << 16))) | (ulong)(1024 / 16) << 32 | 1ul << 62)
#define WARPGROUP (GROUP > 128 ? SAME_IN_WARP(item / 128) : 0)

#define MULTIPLY_DOT(name, of_rows, of_cols) \
    FOR_SIXTEENS(name##_DEPTH) { \
        const ulong left = DESCRIPTOR(of_rows##_, 0, warpgroup * 8192 + TILE_BYTE(of_rows##_, 0, k), 16); \
        const ulong right = DESCRIPTOR(of_cols##_, turn, TILE_BYTE(of_cols##_, 0, k), 16); \
        if (k) WARPGROUP_MULTIPLY(TILE_COLS, name##_pairs, left, right, false, false); \
        else WARPGROUP_START(TILE_COLS, name##_pairs, left, right); \
    }
#define MULTIPLY_WEIGHTS(name, operand, turn) \
    FOR_SIXTEENS(TILE_COLS) \
        FRAGMENT_MULTIPLY(name##_PANEL, name##_held, name##_FRAGMENT + k / 16, \
                          DESCRIPTOR(operand##_, turn, panel * (name##_PANEL * TILE_COLS * 2) + k * 128, TILE_COLS * 128))

#define OPEN_BATCH WARPGROUP_ARRIVE
#define CLOSE_BATCH WARPGROUP_COMMIT
#define AWAIT_BATCH WARPGROUP_WAIT(0)
#define SETTLE_ALL(array, count) UNROLL for (int nth = 0; nth < 2 * (count); nth++) SETTLE(array[nth])

#else
// Each `member` of a warp names one line of four 8 x 8 matrices.
#define MATRICES_AT(stem, turn, line, k) (SHARED_ADDRESS(shared) + TILE_START(stem, turn) + TILE_BYTE(stem, line, k))
#define ALONG_LINES(stem, turn, line, k) MATRICES_AT(stem, turn, (line) + member % 16, (k) + member / 16 * 8)
#define ACROSS_LINES(stem, turn, line, k) \
    MATRICES_AT(stem, turn, (line) + member / 16 * 8 + member % 8, (k) + member / 8 % 2 * 8)

#define MULTIPLY_DOT(name, of_rows, of_cols) \
    FOR_PAIRS name##_pairs[PAIR] = 0; \
    FOR_SIXTEENS(name##_DEPTH) { \
        fragment lefts, rights; \
        LOAD_MATRICES(lefts, ALONG_LINES(of_rows##_, 0, item / 32 * 16, k), false); \
        UNROLL for (int place = 0; place < TILE_COLS; place += 16) { \
            LOAD_MATRICES(rights, ALONG_LINES(of_cols##_, turn, place, k), false); \
            UNROLL for (int eight = 0; eight < 2; eight++) \
                WARP_MULTIPLY((name##_pairs + place / 2 + eight * 4), lefts, rights, eight); \
        } \
    }
#define MULTIPLY_WEIGHTS(name, operand, turn) \
    FOR_SIXTEENS(TILE_COLS) UNROLL for (int place = 0; place < name##_PANEL; place += 16) { \
        fragment rights; \
        LOAD_MATRICES(rights, ACROSS_LINES(operand##_, turn, k, (uint)panel * name##_PANEL + place), true); \
        UNROLL for (int eight = 0; eight < 2; eight++) \
            WARP_FRAGMENT_MULTIPLY((name##_held + place / 2 + eight * 4), name##_FRAGMENT + k / 16, rights, eight); \
    }
#endif
