// What the schedules of a stream share.
//
// A work-group takes TILE_ROWS rows through the cols, a *tile* of TILE_COLS at a time. A TEAM of work-items shares
// HEIGHT rows, and each member has two neighbouring cols of every 2 * TEAM. It keeps a value for each of its own
// *pairs* of a row and a col. The results of a product are shared out in the same way.
//
// Below, `stem` is a name with an underscore: the bare name could be a macro of the compiler's.

#undef COL
#define COL col
#define AT_MOST(a, b) ((a) < (b) ? (a) : (b))
#define COVERING(length, size) (((length) + (size) - 1) / (size))

// The exponential of a weight. NVIDIA's own instruction flushes what is subnormal.
#if NVIDIA && !DOUBLE
#define swift_exp(x) swift_exp2((x) * LOG2_E)
HELPER float swift_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
#else
#define swift_exp exp
#define swift_exp2 exp2
#endif
#define reciprocal(x) divided(REAL(1.0), x)

// Keeps a branch from being turned into choices, which every tile would pay for.
#if NVIDIA
#define SELDOM asm volatile("")
#else
#define SELDOM
#endif

// Where the elements of one row, or col, of an operand begin. One that does not exist holds zeros.
typedef struct { index_t offset; bool exists; } line_t;
#define ELEMENT(stem, line, k) \
    ((line).exists ? JOIN(stem##TYPE, _unpack)(stem##BUFFER[(index_t)((line).offset + stem##ALONG(k))]) : 0)
#define ELEMENT_OF_LINE(name, line, k) ELEMENT(name##_, line, k)

#define TILE_ROWS (TEAMS * HEIGHT)
#define OWN_COLS (TILE_COLS / TEAM)
#define SHARED_OUT(nth, members) ((nth) / 2 * 2 * (members) + member * 2 + (nth) % 2)
#define OWN_COL(c) SHARED_OUT(c, TEAM)

#if GPU
#define FOR_OWN_ROWS UNROLL for (int r = 0; r < HEIGHT; r++)
#define FOR_OWN(count) FOR_OWN_ROWS UNROLL for (int c = 0; c < (count); c++)
#define AWAIT_GROUP barrier(CLK_LOCAL_MEM_FENCE)
#else
#define AWAIT_GROUP  // The group is one work-item, and any barrier makes PoCL compile four times as long.
#define FOR_OWN_ROWS EACH_LANE for (int r = 0; r < HEIGHT; r++)
#define FOR_OWN(count) ROLLED for (int c = 0; c < (count); c++) FOR_OWN_ROWS
#endif
#define FOR_PAIRS FOR_OWN(OWN_COLS)
#define FOR_OWN_COLS_OF_TILE for (uint nth = item; nth < TILE_COLS; nth += GROUP)

// A row or a col past the end stands in for the last one. Its results are dropped.
#define LOCATE_ROW const index_t row = AT_MOST(top + OWN_ROW(r), ROWS - 1)
#define LOCATE_PAIR \
    LOCATE_ROW; \
    const index_t spot = first + OWN_COL(c), col = AT_MOST(spot, COLS - 1)
#define IN_PAIR(access) JOIN(access##_TYPE, _unpack)(access##_BUFFER[access##_AT(row, col)])
#define IN_PAIR_INDEX(access) ((long)access##_AT(row, CHECKS ? col : spot))

// ---- Tiles. The PARTS of a row take turns at them.

#define HIDDEN 0
#define PARTLY_VISIBLE 1
#define VISIBLE 2

// Where early rows see fewer cols than late ones, the late ones start first.
#define LOCATE_UNIT(unit) \
    const index_t panel = (unit) % PANELS, part = (unit) / PANELS % PARTS, batch = (unit) / PANELS / PARTS / STRIPS; \
    const index_t strip = (unit) / PANELS / PARTS % STRIPS, last_tile = (ALL_TILES - 1) * TILE_COLS; \
    const index_t top = (verdict(PASSED, batch, 0, last_tile, COLS) == HIDDEN ? STRIPS - 1 - strip : strip) * TILE_ROWS; \
    const uint tiles = (ALL_TILES - part + PARTS - 1) / PARTS
#define FIRST_COL(tile) (((index_t)(tile) * PARTS + part) * TILE_COLS)

// The ends of an index, or of a surveyed value, in a block of rows and cols.
#define LEAST(access) (access##_WRAPS ? 0 : (long)access##_AT(row, col))
#define GREATEST(access) (access##_WRAPS ? access##_LAST : (long)access##_AT(last_row, last_col))
#define ENDS_AT(nth, end) ends[(((batch * (STRIPS + ALL_TILES) + block) * SURVEYED) + (nth)) * 2 + (end)]
#define END_IN_ROWS(nth, end) ends[((batch * (STRIPS + ALL_TILES) + row / TILE_ROWS) * SURVEYED + (nth)) * 2 + (end)]
#define END_IN_COLS(nth, end) \
    ends[((batch * (STRIPS + ALL_TILES) + STRIPS + col / TILE_COLS) * SURVEYED + (nth)) * 2 + (end)]

// A bit for each tile says whether any of its pairs is visible, and another whether any is hidden.
#define JUDGE_TILES \
    local uint seen[TILE_WORDS], veiled[TILE_WORDS]; \
    const bool judged = SURVEYED || verdict(PASSED, batch, top, 0, COLS) != VISIBLE; \
    if (judged) for (uint word = item; word < COVERING(tiles, 32); word += GROUP) seen[word] = veiled[word] = 0; \
    AWAIT_GROUP; \
    if (judged) for (uint tile = item; tile < tiles; tile += GROUP) { \
        const int found = verdict(PASSED, batch, top, FIRST_COL(tile), AT_MOST(FIRST_COL(tile) + TILE_COLS, COLS)); \
        if (found != HIDDEN) atomic_or(seen + tile / 32, 1u << tile % 32); \
        if (found == PARTLY_VISIBLE) atomic_or(veiled + tile / 32, 1u << tile % 32); \
    } \
    AWAIT_GROUP

HELPER uint next_bit(local const uint *words, uint from, uint count) {
    ROLLED for (; from < count; from = (from | 31) + 1) {
        const uint bits = words[from / 32] >> from % 32;
        if (bits) return from + 31 - clz(bits & -bits);
    }
    return count;
}
#define SEEN_FROM(tile) (judged ? SAME_IN_WARP(next_bit(seen, tile, tiles)) : (tile))
#define IS_VEILED(tile) (FIRST_COL(tile) + TILE_COLS > COLS || (judged && veiled[(tile) / 32] >> (tile) % 32 & 1))

// ---- Peaks. A sum is held relative to the greatest exponent so far, and shrinks whenever that rises.
//
// A LINEAR peak is a positive slope times a dot. It is kept without the slope, and its shift in powers of two, so
// that one instruction makes each exponent. The rounding of a huge shift would matter, so that spoils the row's sums.

#define LOG2_E 1.442695041f
#define SHIFT_FOR(peak) ((peak) == -INFINITY ? 0 : (peak))
#define OPEN_PEAK(name, slope) \
    const acc_t name##_slope = name##_LINEAR ? slope : 1; \
    acc_t name##_rows[HEIGHT], name##_shifts[HEIGHT], name##_shrinks[HEIGHT]; \
    FOR_OWN_ROWS name##_rows[r] = -INFINITY, name##_shifts[r] = 0
#define RAISE_PEAK(name) \
    do { \
        acc_t raised[HEIGHT]; \
        FOR_OWN_ROWS raised[r] = name##_rows[r]; \
        FOR_PAIRS raised[r] = larger(raised[r], name##_pairs[PAIR]); \
        ACROSS_TEAM(raised, larger); \
        FOR_OWN_ROWS { \
            const acc_t shift = raised[r] == -INFINITY ? 0 : name##_LINEAR ? raised[r] * (name##_slope * LOG2_E) : raised[r]; \
            const acc_t fall = name##_rows[r] == -INFINITY ? -INFINITY : name##_shifts[r] - shift; \
            name##_shrinks[r] = !name##_LINEAR ? swift_exp(fall) : fabs(shift) < 0x1p20f ? swift_exp2(fall) : as_float(~0u); \
            name##_shifts[r] = shift, name##_rows[r] = raised[r]; \
        } \
    } while (0)
#define BELOW_PEAK(name) \
    (name##_LINEAR ? swift_exp2(name##_pairs[PAIR] * (name##_slope * LOG2_E) - name##_shifts[r]) \
                   : swift_exp(name##_pairs[PAIR] - name##_shifts[r]))
#define PEAK_OF(name) (name##_rows[r] * name##_slope)
#define PLUS(a, b) ((a) + (b))

// ---- Results. A row's *record* of one part has its STATES, and then the sums of each product.

#define RESULT_TEAM (SPLIT ? FINISH_TEAM : TEAM)
#define OWN_SUMS(name) (name##_PANEL / TEAM)
#define RESULTS_IN(stem) (SPLIT ? COVERING(stem##PANEL * PANELS, 2 * FINISH_TEAM) * 2 : stem##PANEL / TEAM)
#define OWN_RESULTS(name) RESULTS_IN(name##_)
#define FOR_RESULTS(how, name, step) \
    how for (int nth = 0; nth < RESULTS_IN(name##_); nth += step) \
        if (panel * name##_PANEL + SHARED_OUT(nth, RESULT_TEAM) < name##_WIDTH)
#define RESULT_COL(name) (panel * name##_PANEL + SHARED_OUT(nth, RESULT_TEAM))
#define RECORD_OF(row, part) ((global acc_t *)partials + ((batch * ROWS + (row)) * PARTS + (part)) * RECORD)
#define IS_SUSPECT(value) !(fabs(value) < INFINITY)
// Suspect rows seldom have results that a test can judge. So the plans for tests treat some sound rows as such.
#define IS_TRIED_AGAIN(row) (SMALLEST && (row) % 5 == 2)

// A run of parts has no branch, so that its loads overlap. A place past the last part reads that one again.
#define FOR_PARTS \
    ROLLED for (index_t run = 0; run < PARTS; run += PART_RUN) UNROLL_STEPS for (int place = 0; place < PART_RUN; place++)
#define RECORD_IN_RUN RECORD_OF(row, AT_MOST(run + place, PARTS - 1))
#define IN_RUN(value) (run + place < PARTS ? (value) : 0)
#define RECORDED(name) record[name##_SLOT + AT_MOST(SHARED_OUT(nth, FINISH_TEAM), name##_PANEL * PANELS - 1)]

// Merges a value of each own row with those of the team's other members, through local memory.
#define OPEN_EXCHANGE local acc_t exchange[GROUP][HEIGHT]
#define EXCHANGE(values, merge) \
    do { \
        barrier(CLK_LOCAL_MEM_FENCE); \
        FOR_OWN_ROWS exchange[item][r] = values[r]; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        FOR_OWN_ROWS { \
            values[r] = exchange[item - member][r]; \
            UNROLL for (int other = 1; other < TEAM; other++) values[r] = merge(values[r], exchange[item - member + other][r]); \
        } \
    } while (0)
