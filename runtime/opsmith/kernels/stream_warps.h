// What the streams on tensor cores share. Each warp has 16 rows, and its pairs lie as the instructions leave them.
// The next tile is copied to local memory while this one is multiplied.

#define AHEAD 1
#define OWN_ROW(r) (item / 32 * 16 + item % 32 / 4 + (r) * 8)
#define PAIR (c / 2 * 4 + r * 2 + c % 2)
#define PAIRS(array, count) float array[2 * (count)]

#if NATIVE
#define OPEN_MEMORY \
    local uint4 shared[SHARED_BYTES / 16] __attribute__((aligned(1024))); \
    OPEN_COPIES; \
    FRAGMENTS
#define ACROSS_TEAM(values, merge) \
    FOR_OWN_ROWS UNROLL for (int bit = 1; bit < 4; bit *= 2) { \
        float other; \
        asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(values[r]), "r"(bit)); \
        values[r] = merge(values[r], other); \
    }
#else
#define OPEN_MEMORY \
    local uint4 shared[SHARED_BYTES / 16]; \
    OPEN_COPIES; \
    FRAGMENTS; \
    OPEN_EXCHANGE
#define ACROSS_TEAM EXCHANGE
#endif
#define OF_COLS(type, array) local type array[2][TILE_COLS] __attribute__((aligned(16)))
#define SLOT_OF(turn) ((turn) % 2)

// Eight neighbours take a line, in chunks of 16 bytes. Lines that do not lie so in memory come element by element.
#define CHUNK (16 / (int)sizeof(JOIN(OPERAND, _bits)))
#define TILE_START(stem, turn) (stem##START + (stem##OF_COLS ? (turn) % 2 * stem##BYTES : 0))
#define FETCH_LINES(name, turn, start) \
    UNROLL for (int pass = 0; pass < COVERING(name##_LINES, GROUP / 8); pass++) \
        if ((pass + 1) * (GROUP / 8) <= name##_LINES || pass * (GROUP / 8) + item / 8 < name##_LINES) { \
            const line_t line = name##_line(PASSED, batch, (start) + pass * (GROUP / 8) + item / 8); \
            UNROLL for (int block = 0; block < name##_PADDED; block += 8 * CHUNK) \
                if (block + 8 * CHUNK <= name##_PADDED || block + item % 8 * CHUNK < name##_PADDED) { \
                    const uint to = TILE_START(name##_, turn) + TILE_BYTE(name##_, item / 8, item % 8 * CHUNK) + \
                                    TILE_BYTE(name##_, pass * (GROUP / 8), block); \
                    FETCH_CHUNK(name##_, to, line, block + item % 8 * CHUNK); \
                } \
        }
#define FETCH_CHUNK(stem, to, line, k) \
    if (stem##ALIGNED) { \
        const bool wanted = line.exists && (stem##INNER == stem##PADDED || (k) < stem##INNER); \
        COPY_ASYNC(SHARED_ADDRESS(shared) + (to), stem##BUFFER + line.offset + (k), 16, wanted); \
    } else ROLLED for (int lane = 0; lane < CHUNK; lane++) \
        ((local JOIN(OPERAND, _bits) *)shared)[(to) / (16 / CHUNK) + lane] = \
            JOIN(OPERAND, _pack)((k) + lane < stem##INNER ? ELEMENT(stem, line, (k) + lane) : 0)

#if !WARPGROUPS
#define SHARE_WITH_WARPGROUPS
#define OPEN_BATCH
#define CLOSE_BATCH
#define AWAIT_BATCH
#define SETTLE_ALL(array, count)
#endif
#define AWAIT_TILE \
    AWAIT_COPIES(0); \
    SHARE_WITH_WARPGROUPS; \
    AWAIT_GROUP
#define RELEASE_WEIGHTS RELEASE_FRAGMENTS
