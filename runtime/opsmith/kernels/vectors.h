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

// A CPU's compiler makes vector instructions of the lanes either from a loop or from its unrolled body.
#if LOOPED_LANES
#define EACH_LANE _Pragma("clang loop unroll(disable) vectorize(enable)")
#else
#define EACH_LANE UNROLL
#endif

#define PITCH (ALONG_ROWS ? TEAM : TEAM * LANES)

// On a GPU the parts of a row take turns at its blocks, so that a sweep ends where the next one begins.
#if GPU && SWEEPS
#define BLOCK_STRIDE (reducing ? parts : 1)
#define PART_START(part) ((part) * (reducing ? 1 : BLOCKS) * STEPS * PITCH)
#else
#define BLOCK_STRIDE 1
#define PART_START(part) ((part) * BLOCKS * STEPS * PITCH)
#endif
#ifndef COL_AT
#define COL_AT(block, step) (first + ((index_t)(block) * BLOCK_STRIDE * STEPS + (step)) * PITCH)
#endif
#define COL COL_AT(block, step)

#define FOR_MAP_TURNS
#define MAP_POSITION \
    const index_t row = 0, first = PART_START((index_t)get_group_id(0)) + get_local_id(0) * LANES - SHIFT(row)

#if ALONG_ROWS
#define ALONG row
#define AT_LANE(at, lane) at(row + (lane), COL)
#define LANE_EXISTS (row + lane < ROWS)
#define REACHES(col) ((col) < COLS)
#define IS_WHOLE (!RAGGED || row + LANES <= ROWS)
#define IS_FULL (IS_WHOLE && COL_AT(block, STEPS - 1) < COLS)
#else
#define ALONG COL
#define AT_LANE(at, lane) at(row, COL + (lane))
#define LANE_EXISTS (COL + lane < COLS)
#define REACHES(col) ((col) + (LANES - 1) < COLS + (LANES - 1))
#define IS_WHOLE (!RAGGED || (COL < COLS && COL + LANES <= COLS))
#define IS_FULL (COL_AT(block, 0) < COLS && COL_AT(block, STEPS - 1) + LANES <= COLS)
#endif

// These loops of two turns make the compiler emit their body twice, so that the usual case is free of tests:
// for a `full` block and for a short one, and within that for `whole` vectors and for partial ones.
#define FOR_FULL_THEN_SHORT \
    UNROLL for (int full = FULL_BLOCKS; full >= 0; full--) if (!FULL_BLOCKS || (active && IS_FULL) == full)
#define FOR_WHOLE_THEN_PARTIAL UNROLL for (int whole = 1; whole >= !RAGGED; whole--)
#define IF_VECTOR_EXISTS if (full ? whole : active && REACHES(COL) && IS_WHOLE == whole)

#define FOR_BLOCKS for (int block = 0; block < BLOCKS && (block == 0 || REACHES(COL_AT(block, 0))); block++)
#define FOR_STEPS UNROLL_STEPS for (int step = 0; step < STEPS && (GPU || full || REACHES(COL)); step++)
#define FOR_VECTORS FOR_WHOLE_THEN_PARTIAL FOR_STEPS IF_VECTOR_EXISTS
#define FOR_ALL_LANES EACH_LANE for (int lane = 0; lane < LANES; lane++)
#define FOR_LANES FOR_ALL_LANES if (whole || LANE_EXISTS)

// Below, `stem` is an access's name with an underscore: the bare name could be a macro of the compiler's.
#define START_OF(stem) (stem##BUFFER + stem##AT(row, COL))
#define ELEMENT_OF(stem, lane) stem##BUFFER[AT_LANE(stem##AT, lane)]
#define GET_BITS(vector, stem) JOIN(stem##TYPE, _lane)(&vector, lane)
#define SET_BITS(vector, stem, bits) JOIN(stem##TYPE, _set)(&vector, lane, bits)

// A CPU's prefetcher follows neither a jump to another row nor the start of a page.
#if defined(AHEAD) && defined(__clang__) && (defined(__SSE__) || defined(INTEL_CPU))
#define PREFETCH(stem) if (stem##MODE == CONTIGUOUS && whole) __builtin_prefetch((const void *)(size_t)(START_OF(stem) + AHEAD));
#else
#define PREFETCH(stem)
#endif

#define READ_VECTOR(vector, stem) \
    PREFETCH(stem) \
    if (stem##MODE == ALIGNED && whole) { \
        JOIN(stem##TYPE, _load)(&vector, START_OF(stem)); \
    } else if (stem##MODE != UNUSED) { \
        vector = ZEROS(stem##TYPE); \
        if (stem##MODE == SCATTERED || !whole) { \
            FOR_LANES SET_BITS(vector, stem, ELEMENT_OF(stem, lane)); \
        } else if (stem##MODE == PAIRED) { \
            const int before = stem##RUN - ALONG % stem##RUN < LANES ? stem##RUN - ALONG % stem##RUN : LANES; \
            const JOIN(stem##TYPE, _bits) early = ELEMENT_OF(stem, 0), late = ELEMENT_OF(stem, LANES - 1); \
            FOR_ALL_LANES SET_BITS(vector, stem, lane < before ? early : late); \
        } else FOR_ALL_LANES SET_BITS(vector, stem, START_OF(stem)[stem##MODE == SAME ? 0 : lane]); \
    } else (void)0

#define WRITE_VECTOR(vector, stem) \
    if (stem##MODE == UNUSED) { \
    } else if (stem##MODE < CONTIGUOUS || !whole) { \
        FOR_LANES ELEMENT_OF(stem, lane) = GET_BITS(vector, stem); \
    } else if (stem##MODE == ALIGNED) { \
        JOIN(stem##TYPE, _store)(&vector, START_OF(stem)); \
    } else FOR_ALL_LANES START_OF(stem)[lane] = GET_BITS(vector, stem)

#define VECTOR(access) VECTOR_OF(access##_TYPE) access##_lanes = ZEROS(access##_TYPE)
#define FETCH(access) VECTOR_OF(access##_TYPE) access##_lanes; READ_VECTOR(access##_lanes, access##_)
#define STORE(access) do { WRITE_VECTOR(access##_lanes, access##_); } while (0)
#define FIRST_INDEX(stem) (stem##AT(row, COL) / stem##ALIGNMENT * stem##ALIGNMENT)
#define LANE_INDEX(access) \
    ((long)(!whole || access##_MODE < SAME ? AT_LANE(access##_AT, lane) \
                                           : FIRST_INDEX(access##_) + (access##_MODE == SAME ? 0 : lane)))
#define SET_LANE(access, value) SET_BITS(access##_lanes, access##_, JOIN(access##_TYPE, _pack)(value))

// Where all lanes are the same, reading the first lets the compiler convert it once.
#define LANE(access) \
    JOIN(access##_TYPE, _unpack)(JOIN(access##_TYPE, _lane)(&access##_lanes, whole && access##_MODE == SAME ? 0 : lane))

// When an access is read: at each use, once for each block, or once for all cols.
#define STREAMED 0
#define HELD 1
#define INVARIANT 2

#define TILE_LENGTH(stem) (stem##KEEP == HELD ? STEPS : 1)
#define READ_INVARIANT(tile, stem) \
    if (stem##KEEP == INVARIANT) FOR_WHOLE_THEN_PARTIAL { \
        const int block = 0, step = 0; \
        if (ALONG_ROWS ? active && IS_WHOLE == whole : whole) { READ_VECTOR(tile[0], stem); } \
    }

// Of a row too long for the registers, each work-item keeps its first STOWED vectors in local memory.
#if STOWED
#define STOWAGE(stem) local VECTOR_OF(stem##TYPE) stem##stowage[stem##KEEP == HELD ? STOWED * GROUP : 1]
#define STOW(stem) if (step < STOWED) stem##stowage[step * GROUP + get_local_id(0)] = stem##tile[step]
#define HELD_VECTOR(stem) (step < STOWED ? stem##stowage[step * GROUP + get_local_id(0)] : stem##tile[step])
#else
#define STOWAGE(stem)
#define STOW(stem)
#define HELD_VECTOR(stem) stem##tile[step]
#endif

#define TILE(access) \
    STOWAGE(access##_); \
    VECTOR_OF(access##_TYPE) access##_tile[TILE_LENGTH(access##_)]; \
    READ_INVARIANT(access##_tile, access##_)
#define HOLD(access) \
    if (access##_KEEP == HELD) FOR_VECTORS { READ_VECTOR(access##_tile[step], access##_); STOW(access##_); }
#define LOAD(access) \
    VECTOR_OF(access##_TYPE) access##_lanes; \
    if (access##_KEEP == HELD) access##_lanes = HELD_VECTOR(access##_); \
    else if (access##_KEEP == INVARIANT) access##_lanes = access##_tile[0]; \
    else { READ_VECTOR(access##_lanes, access##_); }

// A work-item that takes several rows fetches the next one while it works on this one.
#define TILE_AHEAD(access) VECTOR_OF(access##_TYPE) access##_ahead[TILE_LENGTH(access##_)]
#define FETCH_AHEAD(access) \
    READ_INVARIANT(access##_ahead, access##_) \
    if (access##_KEEP == HELD) FOR_BLOCKS FOR_VECTORS { READ_VECTOR(access##_ahead[step], access##_); }
#define TAKE_AHEAD(access) \
    VECTOR_OF(access##_TYPE) access##_tile[TILE_LENGTH(access##_)]; \
    if (access##_KEEP != STREAMED) \
        UNROLL for (int step = 0; step < TILE_LENGTH(access##_); step++) access##_tile[step] = access##_ahead[step]
