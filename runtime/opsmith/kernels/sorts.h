// Sorts the COLS tokens of each row by their keys. A scatter's lie below BUCKETS, and a token without a bucket gets
// that number. An entry has its key above its token, so no two are equal, and the result depends on no order of execution.
//
// Work-groups sort tiles in local memory. MERGES kernels then merge WAYS runs at a time. The buffer has room for
// all entries twice, and the last merge leaves them in its first half. Entries with WIDE_KEYS take two words. They
// come after one more word for each token, where the tokens end up alone.

#define TILE_SIZE (GROUP * STEPS * LANES)
#define HALF(sorted, merged) (ENTRIES(sorted) + ((size_t)((MERGES - (merged)) % 2) * ROWS + row) * COLS)

#if WIDE_KEYS
typedef struct { ulong key, token; } stored_t;
typedef stored_t entry_t;
HELPER bool precedes(stored_t a, stored_t b) { return (a.key < b.key) | ((a.key == b.key) & (a.token < b.token)); }
HELPER entry_t entry_of(ulong key, uint token) { return (entry_t){key, token}; }
#define NO_ENTRY entry_of(~0ul, ~0u)
#define ENTRIES(sorted) ((global stored_t *)((global ulong *)sorted + (size_t)ROWS * COLS))
#define STORED(entry, start) entry_of(entry.key, start + entry.token)
#define TOKEN_OF(entry) entry.token
#else
// In a tile a token takes TILE_BITS, and so an entry may fit in 32.
#if NARROW_ENTRIES
typedef uint entry_t;
#else
typedef ulong entry_t;
#endif
typedef ulong stored_t;
#define precedes(a, b) ((a) < (b))
#define entry_of(key, token) ((entry_t)(key) << TILE_BITS | (token))
#define NO_ENTRY (~(entry_t)0)
#define ENTRIES(sorted) (global ulong *)sorted
#define STORED(entry, start) ((ulong)(entry >> TILE_BITS) << 32 | (start + entry % (1 << TILE_BITS)))
#define TOKEN_OF(entry) (uint)entry
#endif

// Keys whose unsigned order is that of the terms. NaN is the largest, and the two zeros are one.
HELPER long ordered_i(long x, bool descending) { return x ^ (descending ? LONG_MAX : LONG_MIN); }
#if DOUBLE
HELPER long ordered_f(double x, bool descending) {
    const long bits = x == 0 ? 0 : as_long(x);
    return ordered_i(x != x ? LONG_MAX : bits < 0 ? bits ^ LONG_MAX : bits, descending);
}
#else
HELPER long ordered_f(float x, bool descending) {
    const uint bits = x == 0 ? 0 : as_uint(x), key = x != x ? ~0u : bits >> 31 ? ~bits : bits | 0x80000000u;
    return descending ? ~key : key;
}
#endif

#define OPEN_TILE \
    local entry_t tile[2][TILE_SIZE]; \
    const index_t row = (index_t)get_group_id(0) / TILES, start = (index_t)get_group_id(0) % TILES * TILE_SIZE; \
    const uint length = COLS - start < TILE_SIZE ? COLS - start : TILE_SIZE

#define FOR_TILE for (uint nth = get_local_id(0); nth < length; nth += GROUP)
#define FOR_PIECES for (uint first = get_local_id(0) * LANES; first < length; first += GROUP * LANES)

#ifdef BUCKETS
HELPER entry_t tile_entry(long key, index_t buckets, uint nth) { return entry_of(key < 0 ? buckets : key, nth); }
#define SET_KEY(key) tile[0][nth] = tile_entry(key, BUCKETS, nth)
#else
#define SET_KEY(key) tile[0][nth] = entry_of(key, nth)
#endif

// Sorts the piece of LANES entries at `first`, by counting the smaller ones.
HELPER void sort_piece(local entry_t *entries, uint first, uint length) {
    entry_t own[LANES];
    UNROLL for (int nth = 0; nth < LANES; nth++) own[nth] = first + nth < length ? entries[first + nth] : NO_ENTRY;
    UNROLL for (int nth = 0; nth < LANES; nth++) {
        uint rank = 0;
        UNROLL for (int other = 0; other < LANES; other++) rank += precedes(own[other], own[nth]);
        if (first + nth < length) entries[first + rank] = own[nth];
    }
}

// Writes the piece at `first` of what merging each pair of sorted runs of 2^level pieces gives.
HELPER void merge_piece(local const entry_t *from, local entry_t *to, uint first, int level, uint length) {
    const uint width = LANES << level, start = (first / LANES >> (level + 1)) * 2 * width;
    const uint middle = min(start + width, length), end = min(middle + width, length);
    const uint taken = first - start, second = end - middle;
    uint low = start + (taken > second ? taken - second : 0), high = min(first, middle);
    while (low < high) {
        const uint probe = (low + high) / 2;
        if (precedes(from[probe], from[middle + first - probe - 1])) low = probe + 1;
        else high = probe;
    }
    uint left = low, right = middle + first - low;
    entry_t a = left < middle ? from[left] : NO_ENTRY, b = right < end ? from[right] : NO_ENTRY;
    UNROLL for (int nth = 0; nth < LANES; nth++) {
        const bool from_left = precedes(a, b);
        if (first + nth < end) to[first + nth] = from_left ? a : b;
        const uint next = from_left ? ++left : ++right;
        const entry_t entry = next < (from_left ? middle : end) ? from[next] : NO_ENTRY;
        a = from_left ? entry : a;
        b = from_left ? b : entry;
    }
}

#define ORDER_TILE \
    barrier(CLK_LOCAL_MEM_FENCE); \
    FOR_PIECES sort_piece(tile[0], first, length); \
    barrier(CLK_LOCAL_MEM_FENCE); \
    ROLLED for (int level = 0; level < TILE_LEVELS; level++) { \
        FOR_PIECES merge_piece(tile[level % 2], tile[1 - level % 2], first, level, length); \
        barrier(CLK_LOCAL_MEM_FENCE); \
    }

#define SORT_TILE(sorted) \
    ORDER_TILE \
    FOR_TILE { \
        const entry_t entry = tile[TILE_LEVELS % 2][nth]; \
        HALF(sorted, 0)[start + nth] = STORED(entry, start); \
    }

HELPER index_t count_below(global const stored_t *entries, index_t length, stored_t entry) {
    index_t low = 0;
    for (; length > 1; length -= length / 2) low += precedes(entries[low + length / 2], entry) ? length / 2 : 0;
    return low + (length && precedes(entries[low], entry));
}

// Each entry finds its own place, from its ranks in the runs that are merged with its own.
#define MERGE_RUNS(sorted, number) \
    const index_t unit = (index_t)get_group_id(0) * ENTRY_GROUP + get_local_id(0); \
    const index_t row = unit / COLS, nth = unit % COLS; \
    if (row >= ROWS) return; \
    index_t width = TILE_SIZE; \
    for (int before = 1; before < number; before++) width *= WAYS; \
    global const stored_t *from = HALF(sorted, number - 1); \
    const stored_t entry = from[nth]; \
    const index_t own = nth / width * width, start = nth / width / WAYS * WAYS * width; \
    index_t place = start; \
    for (index_t way = 0, run = start; way < WAYS && run < COLS; way++, run += width) \
        place += run == own ? nth - own : count_below(from + run, min(width, COLS - run), entry); \
    HALF(sorted, number)[place] = entry

#define FIND_STARTS(sorted, starts) \
    const index_t unit = (index_t)get_group_id(0) * ENTRY_GROUP + get_local_id(0); \
    const index_t row = unit / (BUCKETS + 1), bucket = unit % (BUCKETS + 1); \
    if (row < ROWS) starts[unit] = count_below(HALF(sorted, MERGES), COLS, (ulong)bucket << 32)

#define DROP_KEYS(sorted) \
    const index_t unit = (index_t)get_group_id(0) * ENTRY_GROUP + get_local_id(0); \
    if (unit < ROWS * COLS) sorted[unit] = TOKEN_OF(ENTRIES(sorted)[unit])
