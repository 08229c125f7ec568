// Loops over vectors of LANES elements, which lie along the cols or, with ALONG_ROWS, along the rows.
//
// A work-item takes up to BLOCKS blocks of STEPS vectors. The kernel sets `row`, `active` (whether that row
// exists) and `first`, the col of its first vector. A row's vectors may begin SHIFT(row) cols before it, at an
// aligned address; such cols wrap around to large numbers, and so fail the same test as those past the end.

#if GPU
#define UNROLL_STEPS UNROLL
#else
#define UNROLL_STEPS ROLLED
#endif

#define PITCH (ALONG_ROWS ? TEAM : TEAM * LANES)
#define CHUNK ((index_t)BLOCKS * STEPS * PITCH)
#define COL_AT(block, step) (first + (index_t)((block) * STEPS + (step)) * PITCH)
#define COL COL_AT(block, step)

#if ALONG_ROWS
#define LANE_AT(at) at(row + lane, COL)
#define LANE_EXISTS (row + lane < ROWS)
#define REACHES(col) ((col) < COLS)
#define IS_WHOLE (!RAGGED || row + LANES <= ROWS)
#else
#define LANE_AT(at) at(row, COL + lane)
#define LANE_EXISTS (COL + lane < COLS)
#define REACHES(col) ((col) + (LANES - 1) < COLS + (LANES - 1))
#define IS_WHOLE (!RAGGED || (COL < COLS && COL + LANES <= COLS))
#endif

// The body is compiled twice where rows are RAGGED: for whole vectors, and with a test on each lane.
#define FOR_WHOLE_THEN_PARTIAL UNROLL for (int whole = 1; whole >= !RAGGED; whole--)
#define IF_VECTOR_EXISTS if (active && REACHES(COL) && IS_WHOLE == whole)
#define FOR_BLOCKS for (int block = 0; block < BLOCKS && (block == 0 || REACHES(COL_AT(block, 0))); block++)
#define FOR_STEPS UNROLL_STEPS for (int step = 0; step < STEPS && (GPU || REACHES(COL)); step++)
#define FOR_VECTORS FOR_WHOLE_THEN_PARTIAL FOR_STEPS IF_VECTOR_EXISTS
#define FOR_ALL_LANES UNROLL for (int lane = 0; lane < LANES; lane++)
#define FOR_LANES FOR_ALL_LANES if (whole || LANE_EXISTS)

// Vectors stay in their stored form, and move as words of integers: typed loads of halves are slow.
#define VECTOR_TYPE(T, word_type) typedef union { T##_bits lanes[LANES]; word_type word; } T##_vector;
VECTOR_TYPE(b8, WORD1)
VECTOR_TYPE(f16, WORD2)
VECTOR_TYPE(bf16, WORD2)
VECTOR_TYPE(f32, WORD4)
VECTOR_TYPE(i32, WORD4)
VECTOR_TYPE(i64, WORD8)
#if DOUBLE
VECTOR_TYPE(f64, WORD8)
#endif

#define VECTOR_OF(T) JOIN(T, _vector)
#define VECTOR(access) VECTOR_OF(access##_TYPE) access##_lanes
#define WORD_AT(T, pointer) ((global VECTOR_OF(T) *)(pointer))->word
#define OFFSET(at, mode) (whole && mode >= SAME ? at(row, COL) + (mode == SAME ? 0 : lane) : LANE_AT(at))

#define READ_VECTOR(vector, T, buffer, at, mode) \
    if (mode == ALIGNED && whole) vector.word = WORD_AT(T, buffer + at(row, COL)); \
    else if (mode != UNUSED) FOR_LANES vector.lanes[lane] = buffer[OFFSET(at, mode)]

#define STORE(access) \
    if (access##_MODE == ALIGNED && whole) \
        WORD_AT(access##_TYPE, access##_BUFFER + access##_AT(row, COL)) = access##_lanes.word; \
    else if (access##_MODE != UNUSED) \
        FOR_LANES access##_BUFFER[OFFSET(access##_AT, access##_MODE)] = access##_lanes.lanes[lane]

#define LANE(access) JOIN(access##_TYPE, _unpack)(access##_lanes.lanes[lane])
#define LANE_INDEX(access) ((long)LANE_AT(access##_AT))
#define SET_LANE(access, value) access##_lanes.lanes[lane] = JOIN(access##_TYPE, _pack)(value)

// When an access is read: at each use, once for each block, or once for all cols.
#define STREAMED 0
#define HELD 1
#define PINNED 2

#define TILE(access) \
    VECTOR_OF(access##_TYPE) access##_tile[access##_KEEP == HELD ? STEPS : 1]; \
    if (access##_KEEP == PINNED) FOR_ALL_LANES if (!ALONG_ROWS || row + lane < ROWS) \
        access##_tile[0].lanes[lane] = access##_BUFFER[access##_AT(row + ALONG_ROWS * lane, 0)]

#define HOLD(access) \
    if (access##_KEEP == HELD) FOR_VECTORS { \
        READ_VECTOR(access##_tile[step], access##_TYPE, access##_BUFFER, access##_AT, access##_MODE); \
    }

#define LOAD(access) \
    VECTOR_OF(access##_TYPE) access##_lanes; \
    if (access##_KEEP != STREAMED) access##_lanes = access##_tile[access##_KEEP == HELD ? step : 0]; \
    else READ_VECTOR(access##_lanes, access##_TYPE, access##_BUFFER, access##_AT, access##_MODE)

#define FETCH(access) \
    VECTOR_OF(access##_TYPE) access##_lanes; \
    READ_VECTOR(access##_lanes, access##_TYPE, access##_BUFFER, access##_AT, access##_MODE)
