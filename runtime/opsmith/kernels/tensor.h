// The tensor schedule. TEAMS warpgroups of 128 work-items each take HEIGHT blocks of 64 rows, across the whole
// tile. A warp has 16 rows of each block, and a work-item two of those, 8 apart, and two cols of every 8.
//
// Local memory holds STAGES slices of 64 terms, as lines of 128 bytes. A side that lies ALONG_TERMS has a line for
// each place; another has a line for each term, in blocks of 64 places. The 16-byte chunks of a line are permuted by
// its number, so that no eight lines meet in one bank.

#define SWIZZLED(line, byte) ((line) * 128 + ((byte) ^ (line) % 8 * 16))
#define TILE_BYTE(side, place, term) \
    (side##_ALONG_TERMS ? SWIZZLED(place, (term) * 2) : (place) / 64 * 8192 + SWIZZLED(term, (place) % 64 * 2))
#define left_START 0
#define right_START (TILE_ROWS * 128)
#define TILE_OF(side, turn) (SHARED_ADDRESS(shared) + (uint)(turn) % STAGES * STAGE_BYTES + side##_START)

// Warpgroup instructions run on while the next slice is awaited, if there are stages to spare.
#define LAG (WARPGROUPS && STAGES > 3)
#define AHEAD (STAGES - 1 - LAG)

#define LOCATE_ITEM \
    OPEN_COPIES; \
    const uint item = get_local_id(0), warpgroup = TEAMS > 1 ? SAME_IN_WARP(item / 128) : 0, \
               warp = item / 32 % 4, in_warp = item % 32

// A work-item's runs lie whole groups of 8 lines apart, so all have the same permutation.
#define COPY_RUN(side, turn) \
    COPY_ASYNC(TILE_OF(side, turn) + TILE_BYTE(side, OWN_PLACE(side), OWN_TERM(side)) + \
                   TILE_BYTE(side, p * PLACE_STEP(side), t * TERM_STEP(side)), \
               ADDRESS(side, offset), side##_GRAIN * 2, counts && inside)
#define COPY_SLICE(side, turn) EACH_RUN_OF_SLICE(side, turn, COPY_RUN(side, turn))

#define SUMS (TILE_COLS / 2)
#define FOR_BLOCKS_OF_ROWS UNROLL for (int i = 0; i < HEIGHT; i++)
#define FOR_SUMS FOR_BLOCKS_OF_ROWS UNROLL for (int nth = 0; nth < SUMS; nth++)
#define BLOCK_TOP(i) (((i) * TEAMS + warpgroup) * 64)

#if WARPGROUPS
// Where a matrix starts, its steps between blocks of 64 places and between groups of 8 lines, and its swizzle.
#define DESCRIPTOR(side, turn, place, term) \
    ((ulong)(SHARED_ADDRESS(shared) % 0x40000 / 16 + (uint)(turn) % STAGES * (STAGE_BYTES / 16) + (place) * 8 + \
             (side##_START / 16 + (term) * (side##_ALONG_TERMS ? 2 : 128) / 16 + ((side##_ALONG_TERMS ? 1 : 8192 / 16) << 16))) | \
     (ulong)(1024 / 16) << 32 | 1ul << 62)

#define START_SLICE(turn) \
    { \
        WARPGROUP_ARRIVE; \
        UNROLL for (int term = 0; term < 64; term += 16) FOR_BLOCKS_OF_ROWS \
            WARPGROUP_MULTIPLY(TILE_COLS, sums[i], DESCRIPTOR(left, turn, BLOCK_TOP(i), term), DESCRIPTOR(right, turn, 0, term), \
                               !left_ALONG_TERMS, !right_ALONG_TERMS); \
        WARPGROUP_COMMIT; \
    }
#define FINISH_SLICE(turn) WARPGROUP_WAIT(LAG)
#define FINISH_SUMS \
    WARPGROUP_WAIT(0); \
    FOR_SUMS SETTLE(sums[i][nth])
#else
// Four 8 x 8 matrices make 16 places by 16 terms. Each `member` of a warp gives the address of one of their lines.
#define LINE_OF_MEMBER(side, turn, place, term) \
    (TILE_OF(side, turn) + TILE_BYTE(side, (place) + member / 8 % 2 * 8 + (side##_ALONG_TERMS ? member % 8 : 0), \
                                     (term) + member / 16 * 8 + (side##_ALONG_TERMS ? 0 : member % 8)))

#define START_SLICE(turn)
#define FINISH_SLICE(turn) \
    UNROLL for (int term = 0; term < 64; term += 16) { \
        fragment lefts[HEIGHT], rights; \
        FOR_BLOCKS_OF_ROWS \
            LOAD_MATRICES(lefts[i], LINE_OF_MEMBER(left, turn, BLOCK_TOP(i) + warp * 16, term), !left_ALONG_TERMS); \
        UNROLL for (int place = 0; place < TILE_COLS; place += 16) { \
            LOAD_MATRICES(rights, LINE_OF_MEMBER(right, turn, place, term), !right_ALONG_TERMS); \
            FOR_BLOCKS_OF_ROWS UNROLL for (int eight = 0; eight < 2; eight++) \
                WARP_MULTIPLY((sums[i] + place / 2 + eight * 4), lefts[i], rights, eight); \
        } \
    }
#define FINISH_SUMS
#define SHARE_WITH_WARPGROUPS
#endif

// NARROW sums are rounded to the output's type before they are staged.
#if NARROW
typedef ushort staged_t;
#define STAGE_PAIR(to, first, second) \
    const uint pair = JOIN(RESULT_TYPE, _pair)(first, second); \
    if (PAIRS_ARE_APART) to[0] = pair, to[STAGED_AT(0, 1)] = pair >> 16; else *(local uint *)to = pair
#else
typedef float staged_t;
#define STAGE_PAIR(to, first, second) \
    if (PAIRS_ARE_APART) to[0] = first, to[STAGED_AT(0, 1)] = second; else *(local float2 *)to = (float2)(first, second)
#endif

#define PASS_BLOCKS (PASS_ROWS / TEAMS / 64)
// A copy that is not awaited could land on the staged sums. The emulation knows of it, and spoils them.
#define STAGE_SUMS \
    if (COPIES_IN_FLIGHT) FOR_SUMS sums[i][nth] = 0; \
    local staged_t *corner = (local staged_t *)shared + STAGED_AT(BLOCK_TOP(0) + warp * 16 + in_warp / 4, in_warp % 4 * 2); \
    UNROLL for (int i = 0; i < PASS_BLOCKS; i++) UNROLL for (int nth = 0; nth < SUMS; nth += 2) { \
        local staged_t *to = corner + STAGED_AT(i * TEAMS * 64 + nth / 2 % 2 * 8, nth / 4 * 8); \
        STAGE_PAIR(to, sums[pass * PASS_BLOCKS + i][nth], sums[pass * PASS_BLOCKS + i][nth + 1]); \
    }

// LANES narrow sums, two to a unit. A magnitude carries into its sign's place if it is suspect.
#if LANES == 8
typedef uint4 narrow_run;
#elif LANES == 4
typedef uint2 narrow_run;
#else
typedef uint narrow_run;
#endif
#define READ_NARROW(at) \
    (LANES == 1 ? (narrow_run)(((local const ushort *)shared)[at]) : *(local const narrow_run *)((local const ushort *)shared + (at)))
#define f16_INFINITY 0x7c00u
#define bf16_INFINITY 0x7f80u
#define NARROW_IS_SUSPECT(run, nth) \
    (((((private uint *)&run)[nth] & 0x7fff7fffu) + (0x7fffu + SCALED - JOIN(RESULT_TYPE, _INFINITY)) * 0x10001u) & 0x80008000u)
