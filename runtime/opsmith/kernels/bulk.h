// The bulk schedule. Its slices lie as those of `tensor.h` do, but the copy engine brings them.
//
// Each work-group stays, and takes one tile after another. One work-item of a further warpgroup, the *producer*, asks
// for each slice once the others have released its stage, and so runs ahead into the next tile. The CLUSTER
// work-groups of a cluster have neighbouring strips, and each fetches a share of the right side for them all.
//
// Without NATIVE instructions there is no producer: the whole group copies each slice when it needs it.

#define BULK_GROUP (GROUP + 128 * NATIVE)
#define TURNS ((DEPTH + TILE_DEPTH - 1) / TILE_DEPTH)
#define RANK ((uint)get_group_id(0) % CLUSTER)
#define FOR_TILES ROLLED for (index_t unit = get_group_id(0) / CLUSTER; unit < UNITS; unit += CLUSTERS)

// The tiles that run together form a block of up to BAND strips, whose operands the cache holds.
#define LOCATE_TILE \
    const index_t batch = unit / (STRIPS * PANELS), phase = 0, first_entry = 0; \
    const index_t band = unit % (STRIPS * PANELS) / (BAND * PANELS), in_band = unit % (STRIPS * PANELS) % (BAND * PANELS); \
    const index_t tall = AT_MOST(BAND, STRIPS - band * BAND); \
    const index_t top = ((band * BAND + in_band % tall) * CLUSTER + RANK) * TILE_ROWS, start = in_band / tall * TILE_COLS

// A side that lies along its terms comes in one box for each work-group, and another in boxes of 64 places.
#define COPY_SIDE(side, first, places, sharers) \
    UNROLL for (uint place = 0; place < (places) / (sharers); place += side##_BOX) { \
        const uint own = place + (sharers > 1 ? RANK * ((places) / (sharers)) : 0), term = slice * TILE_DEPTH; \
        COPY_BOX(side, TILE_OF(side, turn) + own * 128, side##_ALONG_TERMS ? term : (first) + own, \
                 side##_ALONG_TERMS ? (first) + own : term, batch % side##_BATCHES, FILLED(turn), sharers > 1); \
    }
#define COPY_SLICES \
    COPY_SIDE(left, top, TILE_ROWS, 1); \
    COPY_SIDE(right, start, TILE_COLS, CLUSTER)

// After the stages come each warp's results on their way out, the drafts of the maps, and the barriers.
#define OUT_COLS 32
#define OUT_PITCH 40
#define DRAFTS (STAGES * STAGE_BYTES + GROUP / 2 * OUT_PITCH * 4)
#define FILLED(turn) (SHARED_ADDRESS(shared) + DRAFTS + 256 + (turn) % STAGES * 8)
#define RELEASED(turn) (FILLED(turn) + STAGES * 8)

#if NATIVE
#define OPEN_PIPELINE \
    if (item == 0) { \
        UNROLL for (uint stage = 0; stage < STAGES; stage++) { \
            OPEN_BARRIER(FILLED(stage), 1); \
            OPEN_BARRIER(RELEASED(stage), TEAMS * CLUSTER); \
        } \
        PUBLISH_BARRIERS; \
    } \
    AWAIT_CLUSTER

// At its end the producer waits for every release, since one may come from another work-group.
#define PRODUCE \
    global const uchar *left_map = (global const uchar *)partials + get_group_id(0) * 256, *right_map = left_map + 128; \
    const uint draft = SHARED_ADDRESS(shared) + DRAFTS; \
    ((local ulong *)shared)[DRAFTS / 8 + in_warp] = 0; \
    AWAIT_WARP; \
    if (in_warp == 0) { \
        WRITE_MAP(draft, left); \
        WRITE_MAP(draft + 128, right); \
    } \
    AWAIT_WARP; \
    PUBLISH_MAP(left_map, draft); \
    PUBLISH_MAP(right_map, draft + 128); \
    ACQUIRE_MAP(left_map); \
    ACQUIRE_MAP(right_map); \
    if (in_warp == 0) { \
        FOR_TILES { \
            LOCATE_TILE; \
            ROLLED for (uint slice = 0; slice < TURNS; slice++, turn++) { \
                AWAIT_PHASE(RELEASED(turn), turn / STAGES % 2 ^ 1); \
                EXPECT_BYTES(FILLED(turn), STAGE_BYTES); \
                COPY_SLICES; \
            } \
        } \
        if (CLUSTER > 1) ROLLED for (uint stage = 0; stage < STAGES; stage++, turn++) AWAIT_PHASE(RELEASED(turn), turn / STAGES % 2 ^ 1); \
    }
#define AWAIT_SLICE AWAIT_PHASE(FILLED(turn), turn / STAGES % 2)
#define RELEASE_SLICE(turn) if (item % 128 < CLUSTER) ARRIVE(RELEASED(turn), item % 128)

#else
#define OPEN_PIPELINE
#define AWAIT_WARP barrier(CLK_LOCAL_MEM_FENCE)
#define RELEASE_SLICE(turn)
#define AWAIT_SLICE \
    barrier(CLK_LOCAL_MEM_FENCE); \
    COPY_SLICES; \
    barrier(CLK_LOCAL_MEM_FENCE)
#define COPY_BOX(side, to, along, across, member, barrier, shared_out) \
    for (uint nth = item; nth < (side##_ALONG_TERMS ? side##_BOX : TILE_DEPTH) * TILE_DEPTH; nth += GROUP) { \
        const index_t x = (along) + nth % TILE_DEPTH, y = (across) + nth / TILE_DEPTH; \
        const bool exists = (side##_ALONG_TERMS ? x : y) < DEPTH && (side##_ALONG_TERMS ? y : x) < side##_LENGTH; \
        ((local side##_bits *)shared)[((to) + SWIZZLED(nth / TILE_DEPTH, nth % TILE_DEPTH * sizeof(side##_bits))) / sizeof(side##_bits)] = \
            exists ? *ADDRESS(side, side##_FIRST + (member) * side##_BATCH_STEP + y * side##_LINE_STEP + x) : 0; \
    }
#define DESCRIBED_BYTE(side, descriptor, place, term) \
    JOIN(side##_TYPE, _unpack)(((local const uchar *)shared)[described_at(descriptor, false, place, term)])
#define BYTES_MULTIPLY(sums, of_rows, of_cols, keeps) \
    for (uint own = 0, me = item % 128; own < SUMS; own++) for (uint k = 0; k < 32; k++) \
        sums[own] = (keeps || k ? sums[own] : 0) + DESCRIBED_BYTE(left, of_rows, me / 32 * 16 + me % 32 / 4 + own / 2 % 2 * 8, k) * \
                    DESCRIBED_BYTE(right, of_cols, own / 4 * 8 + me % 4 * 2 + own % 2, k)
#endif

// Integers add up exactly. Tensor cores keep few bits of a sum of float8 products, so each slice's is added outside.
#define FOR_QUARTERS UNROLL for (int term = 0; term < 64; term += 16)
#define OF_BYTES(sums, keeps) BYTES_MULTIPLY(sums, DESCRIPTOR(left, turn, BLOCK_TOP(i), term), DESCRIPTOR(right, turn, 0, term), keeps)
#if INTEGERS
typedef int sum_t;
#else
typedef float sum_t;
#endif
#if TILE_DEPTH == 128 && !INTEGERS
#define MULTIPLY_SLICE \
    FOR_BLOCKS_OF_ROWS { \
        WARPGROUP_ARRIVE; \
        FOR_QUARTERS { if (term) OF_BYTES(slice_sums, true); else OF_BYTES(slice_sums, false); } \
        WARPGROUP_COMMIT; \
        WARPGROUP_WAIT(0); \
        if (i == HEIGHT - 1) { RELEASE_SLICE(turn); } \
        UNROLL for (int nth = 0; nth < SUMS; nth++) { \
            SETTLE(slice_sums[nth]); \
            sums[i][nth] += slice_sums[nth]; \
        } \
    }
#define OPEN_SLICE_SUMS float slice_sums[SUMS] = {0}
#define FINISH_TILE
#else
#if INTEGERS
#undef START_SLICE
#define START_SLICE(turn) \
    WARPGROUP_ARRIVE; \
    FOR_QUARTERS FOR_BLOCKS_OF_ROWS OF_BYTES(sums[i], true); \
    WARPGROUP_COMMIT
#endif
#define MULTIPLY_SLICE \
    START_SLICE(turn); \
    WARPGROUP_WAIT(1); \
    if (slice) { RELEASE_SLICE(turn - 1); }
#define OPEN_SLICE_SUMS
#define FINISH_TILE \
    FINISH_SUMS; \
    RELEASE_SLICE(turn - 1)
#endif

// A warp turns its 16 rows of a block round in local memory, OUT_COLS at a time, so that they leave as vectors.
#define OUT_AT(down, across) ((local float *)shared + STAGES * STAGE_BYTES / 4 + (item / 32 * 16 + (down)) * OUT_PITCH + (across))
#define FOR_PIECES(how) how for (int i = 0; i < HEIGHT; i++) how for (int piece = 0; piece < TILE_COLS; piece += OUT_COLS)
#define STAGE_PIECE(factor) \
    UNROLL for (int nth = 0; nth < OUT_COLS / 2; nth += 2) \
        *(local float2 *)OUT_AT(in_warp / 4 + nth / 2 % 2 * 8, nth / 4 * 8 + in_warp % 4 * 2) = \
            (float2)(sums[i][piece / 2 + nth], sums[i][piece / 2 + nth + 1]) * (factor)
#define FOR_VECTORS_OF_PIECE(how) how for (uint pass = 0; pass < 16 * OUT_COLS; pass += 32 * LANES)
#define LOCATE_VECTOR_OF_PIECE \
    const uint down = (pass + in_warp * LANES) / OUT_COLS, across = (pass + in_warp * LANES) % OUT_COLS; \
    const index_t row = top + BLOCK_TOP(i) + warp * 16 + down, col = start + piece + across
