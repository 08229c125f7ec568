// Recurrences whose steps have matrix products. A tile is TILE_ROWS rows by SPAN values of each statement's last index.
// A work-group keeps its tiles through all the steps, and waits for the others before it reads from theirs.

// Other work-groups write to these buffers meanwhile, so they are not `restrict`.
#undef SCRATCH
#define SCRATCH(buffer) global JOIN(buffer##_TYPE, _bits) *buffer
#define WRITE(buffer, at, value) \
    do { \
        if (buffer##_GIVEN) buffer[at] = JOIN(buffer##_TYPE, _pack)(value); \
    } while (0)

// OpenCL 1.2 does not order memory between work-groups. NVIDIA's own instructions do, and so do a CPU's atomics.
#if NVIDIA >= 7
HELPER uint acquired(volatile global uint *counter) {
    uint value;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
    return value;
}
#define RELEASE(counter) asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory")
#else
#define acquired(counter) atomic_add(counter, 0)
#define RELEASE(counter) atomic_inc(counter)
#endif

#define ENTERED (counters + 0)
#define TAKING_PART (counters + 1)
#define ARRIVED (counters + 2)
#define CLEAR_COUNTERS *ENTERED = *TAKING_PART = *ARRIVED = 0
#define WAIT_FOR_GROUP barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// Only work-groups that run at the same time can wait for each other. So the first to start waits briefly for the
// rest, and then closes the door. Those inside share all the tiles, and any later one does nothing.
#define JOIN_LOCKSTEP \
    local uint roll[2]; \
    local acc4_t left_chunk[TILE_ROWS][LEFT_PITCH], right_chunks[PRODUCTS][TILE_COLS][RIGHT_PITCH]; \
    local acc_t shares[SPLITS][TILE_ROWS * TILE_COLS], totals[PRODUCTS][TILE_ROWS * TILE_COLS]; \
    const uint member = get_local_id(0); \
    if (member == 0) { \
        roll[0] = atomic_inc(ENTERED); \
        if (roll[0] == 0) { \
            for (int tries = 0; tries < PATIENCE && acquired(ENTERED) < get_num_groups(0); tries++) {} \
            atomic_xchg(TAKING_PART, atomic_add(ENTERED, (uint)get_num_groups(0))); \
        } \
        while (!(roll[1] = acquired(TAKING_PART))) {} \
    } \
    WAIT_FOR_GROUP; \
    const uint seat = roll[0], seats = roll[1]; \
    const bool joined = seat < seats; \
    const index_t col = 0; \
    uint awaited = 0

#define WAIT_FOR_ALL \
    WAIT_FOR_GROUP; \
    awaited += seats; \
    if (member == 0 && seats > 1) { \
        RELEASE(ARRIVED); \
        while (as_int(acquired(ARRIVED) - awaited) < 0) {} \
    } \
    WAIT_FOR_GROUP

#define FOR_OWN_TILES for (index_t tile = seat; tile < TILES; tile += seats)
#define ROW_IN_TILE(nth) (tile / STRIPS * TILE_ROWS + (nth))
#define LAST_IN_TILE(nth) (tile % STRIPS * SPAN + (nth) % SPAN)

// A statement has `others` elements for each value of its last index, which is `width` long.
#define FOR_TILE_ELEMENTS(others, width) \
    for (index_t own = member; own < TILE_ROWS * SPAN * (index_t)(others); own += GROUP) \
        if (ROW_IN_TILE(own / SPAN % TILE_ROWS) < ROWS && LAST_IN_TILE(own) < (index_t)(width))
#define TILE_POSITION(others, width) \
    const index_t row = ROW_IN_TILE(own / SPAN % TILE_ROWS), other = own / (SPAN * TILE_ROWS); \
    const index_t nth = other * (index_t)(width) + LAST_IN_TILE(own)
#define STEP_TOTAL(product) totals[product][own / SPAN % TILE_ROWS * TILE_COLS + other * SPAN + own % SPAN]

// Operands pass through local memory in chunks of DEPTH terms. The right one stays there if CHUNKS of them hold it.
// A work-item sums HEIGHT rows by 4 cols, over every SPLITS-th vector of terms. The spare vector spreads the banks.
#if DOUBLE
typedef double4 acc4_t;
#else
typedef float4 acc4_t;
#endif
#define LEFT_PITCH (DEPTH / 4 + 1)
#define RIGHT_PITCH (CHUNKS * DEPTH / 4 + 1)
#define ACROSS (TILE_COLS / 4)
#define DOWN (TILE_ROWS / HEIGHT)
#define FOR_OWN_SUMS UNROLL for (int down = 0; down < HEIGHT; down++) UNROLL for (int across = 0; across < 4; across++)
#define OWN_ROW (member / ACROSS % DOWN + down * DOWN)
#define OWN_COL (member % ACROSS + across * ACROSS)
#define OWN_SPLIT (member / (ACROSS * DOWN))

#define OPEN_STEP_PRODUCT(number, count) \
    const int product = number; \
    const index_t terms = count; \
    const bool holds_right = turn > 0 && TILES <= seats && terms <= CHUNKS * DEPTH; \
    acc_t sums[HEIGHT][4]; \
    FOR_OWN_SUMS sums[down][across] = 0

#define FOR_CHUNKS ROLLED for (index_t first = 0; first < terms; first += DEPTH)
#define CHUNK_START (first / DEPTH % CHUNKS * (DEPTH / 4))

// The loads of a batch are under way together. What does not exist is loaded from the first position, and dropped.
#define FOR_BATCHES(side) ROLLED for (uint start = member; start < side##_COUNT; start += BATCH * GROUP)
#define FOR_BATCH UNROLL for (uint entry = 0, own = start; entry < BATCH; entry++, own += GROUP)
#define TO_BATCH(value) batch[entry] = exists ? (value) : 0
#define STAGE_BATCH(side) FOR_BATCH if (own < side##_COUNT) side##_PLACE = batch[entry]

#define LEFT_COUNT (TILE_ROWS * DEPTH)
#define LEFT_PLACE ((local acc_t *)left_chunk[own / DEPTH])[own % DEPTH]
#define LEFT_POSITION \
    const bool exists = ROW_IN_TILE(own / DEPTH) < ROWS && first + own % DEPTH < terms; \
    const index_t row = exists ? ROW_IN_TILE(own / DEPTH) : 0, term = exists ? first + own % DEPTH : 0

// Neighbours take a few terms of a few cols, since either may be neighbours in memory.
#define TERMS_TOGETHER (DEPTH < 8 ? DEPTH : 8)
#define RIGHT_COUNT (TILE_COLS * DEPTH)
#define RIGHT_COL (own / TERMS_TOGETHER % TILE_COLS)
#define RIGHT_TERM (own / (TERMS_TOGETHER * TILE_COLS) * TERMS_TOGETHER + own % TERMS_TOGETHER)
#define RIGHT_PLACE ((local acc_t *)(right_chunks[product][RIGHT_COL] + CHUNK_START))[RIGHT_TERM]
#define RIGHT_POSITION(others, width) \
    const bool exists = \
        RIGHT_COL / SPAN < (index_t)(others) && LAST_IN_TILE(RIGHT_COL) < (index_t)(width) && first + RIGHT_TERM < terms; \
    const index_t row = 0, term = exists ? first + RIGHT_TERM : 0; \
    const index_t nth = exists ? RIGHT_COL / SPAN * (index_t)(width) + LAST_IN_TILE(RIGHT_COL) : 0

#if EFFORT == 2
#define IN_PAIRS _Pragma("unroll 2")
#else
#define IN_PAIRS ROLLED
#endif
#define MULTIPLY_CHUNK \
    barrier(CLK_LOCAL_MEM_FENCE); \
    if (OWN_SPLIT < SPLITS) IN_PAIRS for (uint at = OWN_SPLIT; at < DEPTH / 4; at += SPLITS) FOR_OWN_SUMS { \
        const acc4_t a = left_chunk[OWN_ROW][at], b = right_chunks[product][OWN_COL][CHUNK_START + at]; \
        sums[down][across] = sums[down][across] + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; \
    }

#define CLOSE_STEP_PRODUCT \
    if (OWN_SPLIT < SPLITS) FOR_OWN_SUMS shares[OWN_SPLIT][OWN_ROW * TILE_COLS + OWN_COL] = sums[down][across]; \
    barrier(CLK_LOCAL_MEM_FENCE); \
    for (uint own = member; own < TILE_ROWS * TILE_COLS; own += GROUP) { \
        acc_t total = shares[0][own]; \
        UNROLL for (int split = 1; split < SPLITS; split++) total += shares[split][own]; \
        totals[product][own] = total; \
    }
