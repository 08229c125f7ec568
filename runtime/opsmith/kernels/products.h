// What the schedules of a contraction share.
//
// A result has a `batch`, a `phase`, a `row` and a `col`, and is a sum over terms. Each operand is a *side*,
// whose *places* are the rows for the left one and the cols for the right one. Its quantity 0 is the offset of an
// element, and quantities 1 to CHECKS are coordinates that may be out of range. The first EXCLUDING of those then
// drop the term, and the others read the operand's padding. Each quantity is a share of the place plus a share of
// the term.
//
// Where TABLED, the terms of a phase are DEPTH values of `k` for each of its taps. `taps` holds where each phase's
// entries begin, and then the entries, with a column for each quantity.

#undef COL
#define COL col

#if WIDTH == 1
typedef acc_t acc_vector;
#elif DOUBLE
typedef JOIN(double, WIDTH) acc_vector;
#else
typedef JOIN(float, WIDTH) acc_vector;
#endif
typedef union { acc_t lanes[WIDTH]; acc_vector whole; } acc_union;
typedef TOTALS totals_vector __attribute__((aligned(LANES * sizeof(acc_t) < 16 ? LANES * sizeof(acc_t) : 16)));
typedef union { acc_t lanes[LANES]; totals_vector whole; } totals_t;

// A *run* is GRAIN neighbouring elements, which move in one access.
#define DECLARE_RUN(stem, type) \
    typedef JOIN(type, _bits) stem##_bits; \
    typedef stem##_RUN stem##_run __attribute__((aligned(stem##_ALIGNMENT)))
#define IN_RUN(stem, run, lane) ((private stem##_bits *)&(run))[lane]
#define IN_PAIR(stem, run, lane) (ushort)(((private uint *)&(run))[(lane) / 2] >> (lane) % 2 * 16)
#define IN_RUN_SET(stem, run, lane, bits) IN_RUN(stem, run, lane) = (bits)
#define IN_PAIR_SET(stem, run, lane, bits) ((private uint *)&(run))[(lane) / 2] |= (uint)(bits) << (lane) % 2 * 16
#define RUN_LANE(stem, run, lane) stem##_LANE(stem, run, lane)
#define SET_RUN_LANE(stem, run, lane, bits) JOIN(stem##_LANE, _SET)(stem, run, lane, bits)
#define FOR_GRAIN(stem) UNROLL for (int lane = 0; lane < stem##_GRAIN; lane++)

DECLARE_RUN(left, left_TYPE);
DECLARE_RUN(right, right_TYPE);
#define ADDRESS(side, offset) ((global const side##_bits *)side##_BUFFER + (index_t)(offset))
#define LOAD_RUN(side, offset) (*(global const side##_run *)ADDRESS(side, offset))

// What a stored element gives to a product. A run that is not read holds zeros, which may be right as they are.
#define FACTOR(side, bits, counts, inside) \
    (side##_KEEPS_ZERO ? (acc_t)JOIN(side##_TYPE, _unpack)(bits) : (counts) ? side##_factor(args, bits, inside) : 0)

#define LOCATE_UNIT(unit) \
    const index_t batch = BATCH_OF(unit), phase = PHASE_OF(unit), part = PART_OF(unit); \
    const index_t top = STRIP_OF(unit) * TILE_ROWS, start = PANEL_OF(unit) * TILE_COLS; \
    const index_t first_entry = TABLED ? taps[phase] : 0; \
    const index_t terms = TABLED ? (taps[phase + 1] - first_entry) * DEPTH : DEPTH

#define FOR_QUANTITIES(side) UNROLL for (int nth = 0; nth <= side##_CHECKS; nth++)
#define OF_TERM(side, nth, term) \
    (TABLED ? side##_OF_K(nth, (term) % DEPTH) + \
                  taps[PHASES + 1 + (first_entry + (term) / DEPTH) * COLUMNS + side##_COLUMN + (nth)] \
            : side##_OF_K(nth, term))

// A place past the end stands in for place 0. Its results are never stored.
#define LOCATE_PLACE(side, shares, place, end) \
    FOR_QUANTITIES(side) shares[nth] = side##_OF_PLACE(nth, (place) < (end) ? (place) : 0)

// Declares the `offset` of an element, whether its term `counts`, and whether it lies `inside` its operand.
#define LOCATE_ELEMENT(side, of_place, of_term, exists) \
    const index_t offset = of_place[0] + of_term[0]; \
    bool counts = exists, inside = true; \
    FOR_QUANTITIES(side) if (nth) { \
        const bool within = of_place[nth] + of_term[nth] < side##_LIMIT(nth); \
        if (nth <= side##_EXCLUDING) counts &= within; else inside &= within; \
    }

// ---- Slices. Each turn, a work-group brings TILE_DEPTH terms of both sides into local memory.
//
// Its work-items lie as a side does in memory, and each takes PLACES places at TERMS terms.

#define LOCATE_TURNS \
    const index_t all_turns = (terms + TILE_DEPTH - 1) / TILE_DEPTH; \
    const index_t first_turn = SPLIT ? (index_t)((ulong)all_turns * part / PARTS) : 0; \
    const index_t turns = SPLIT ? (index_t)((ulong)all_turns * (part + 1) / PARTS) - first_turn : all_turns

#define OWN_PLACE(side) (side##_ALONG_TERMS ? item / side##_TERM_LANES : item % side##_PLACE_LANES * side##_GRAIN)
#define OWN_TERM(side) (side##_ALONG_TERMS ? item % side##_TERM_LANES * side##_GRAIN : item / side##_PLACE_LANES)
#define PLACE_STEP(side) (side##_PLACE_LANES * (side##_ALONG_TERMS ? 1 : side##_GRAIN))
#define TERM_STEP(side) (side##_TERM_LANES * (side##_ALONG_TERMS ? side##_GRAIN : 1))
#define SLICE_PLACE(side) (OWN_PLACE(side) + p * PLACE_STEP(side))
#define SLICE_TERM(side) (OWN_TERM(side) + t * TERM_STEP(side))
#define FOR_PLACES(side) \
    UNROLL for (int p = 0; p < side##_PLACES; p++) \
        if ((p + 1) * PLACE_STEP(side) <= side##_SIZE || SLICE_PLACE(side) < side##_SIZE)
#define FOR_TERMS(side) \
    UNROLL for (int t = 0; t < side##_TERMS; t++) \
        if ((t + 1) * TERM_STEP(side) <= TILE_DEPTH || SLICE_TERM(side) < TILE_DEPTH)

#define LOCATE_PLACES(side, first, end) \
    index_t side##_places[side##_PLACES][side##_CHECKS + 1]; \
    UNROLL for (int p = 0; p < side##_PLACES; p++) LOCATE_PLACE(side, side##_places[p], (first) + SLICE_PLACE(side), end)

// Runs `action` on each of the work-item's runs of a slice. EVEN slices need locating only once.
#define EACH_RUN_OF_SLICE(side, turn, action) \
    FOR_TERMS(side) { \
        const index_t opening = (first_turn + (turn)) * TILE_DEPTH; \
        const bool exists = EVEN || opening + SLICE_TERM(side) < terms; \
        const index_t term = EVEN || !exists ? opening : opening + SLICE_TERM(side); \
        index_t of_term[side##_CHECKS + 1]; \
        FOR_QUANTITIES(side) of_term[nth] = OF_TERM(side, nth, term) + (EVEN ? SLICE_TERM(side) * side##_INNER(nth) : 0); \
        FOR_PLACES(side) { \
            LOCATE_ELEMENT(side, side##_places[p], of_term, exists); \
            action; \
        } \
    }

// A slice in registers.
#define FETCHED(side) \
    side##_run side##_runs[side##_TERMS][side##_PLACES]; \
    bool side##_counts[side##_TERMS][side##_PLACES], side##_inside[side##_TERMS][side##_PLACES]

#define FETCH_RUN(side) \
    side##_counts[t][p] = counts, side##_inside[t][p] = inside; \
    side##_runs[t][p] = UNSEEN_ZERO; \
    if (side##_GIVEN && counts && inside) side##_runs[t][p] = LOAD_RUN(side, offset)
#define FETCH_SLICE(side, turn) EACH_RUN_OF_SLICE(side, turn, FETCH_RUN(side))
#define FETCHED_FACTOR(side, t, p, lane) \
    FACTOR(side, RUN_LANE(side, side##_runs[t][p], lane), side##_counts[t][p], side##_inside[t][p])

// ---- Results. They are staged in local memory, PASS_ROWS rows at a time, and leave in the output's order.
// From there on, each WEAVE neighbouring cols of a row count as so many rows of one col.

#define STAGED_INNER (ALONG_ROWS ? PASS_ROWS * WEAVE : TILE_COLS)
#define STAGED_OUTER (ALONG_ROWS ? TILE_COLS / WEAVE : PASS_ROWS)
#define STAGED_AT(down, across) \
    (ALONG_ROWS ? (across) / WEAVE * (STAGED_INNER + PITCH_PADDING) + (down) * WEAVE + (across) % WEAVE \
                : (down) * (STAGED_INNER + PITCH_PADDING) + (across))
#define PAIRS_ARE_APART (ALONG_ROWS && WEAVE == 1)
#define FOR_PASSES(how) how for (int pass = 0; pass < TILE_ROWS / PASS_ROWS; pass++)

#define AT_MOST(a, b) ((a) < (b) ? (a) : (b))
#define LINE_VECTORS (STAGED_INNER / LANES)
#ifndef LINE_ITEMS
#define LINE_ITEMS \
    AT_MOST(GROUP & -GROUP, LINE_VECTORS > 16 ? 32 : LINE_VECTORS > 8 ? 16 : LINE_VECTORS > 4 ? 8 : LINE_VECTORS > 2 ? 4 : LINE_VECTORS)
#endif
#if EFFORT == 2
#define UNROLL_SOME _Pragma("unroll 4")
#else
#define UNROLL_SOME ROLLED
#endif
#define FOR_STAGED_PLACES ROLLED for (uint inner = item % LINE_ITEMS * LANES; inner < STAGED_INNER; inner += LINE_ITEMS * LANES)
#define FOR_STAGED_LINES(how) how for (uint line = 0; line < STAGED_OUTER; line += GROUP / LINE_ITEMS)
#define FOR_STAGED_VECTORS(how) FOR_STAGED_PLACES FOR_STAGED_LINES(how)
#define LOCATE_STAGED_VECTOR \
    const uint outer = line + item / LINE_ITEMS, staged_at = outer * (STAGED_INNER + PITCH_PADDING) + inner; \
    const index_t row = (top + pass * PASS_ROWS) * WEAVE + (ALONG_ROWS ? inner : outer); \
    const index_t col = start / WEAVE + (ALONG_ROWS ? outer : inner); \
    const bool exists = (STAGED_OUTER % (GROUP / LINE_ITEMS) == 0 || outer < STAGED_OUTER) && RESULT_EXISTS(row, col)

// Partial sums lie as [part][batch][phase], and then in the order in which results leave.
#define PARTIALS_AT(part, nth) ((global totals_vector *)((global acc_t *)partials + (part) * RESULT_COUNT + (nth)))
#define RESULT_NUMBER ((batch * PHASES + phase) * ROWS * COLS + (ALONG_ROWS ? col * ROWS + row : row * COLS + col))
#define LOCATE_RESULT(number) \
    const index_t batch = (number) / (ROWS * COLS) / PHASES, phase = (number) / (ROWS * COLS) % PHASES; \
    const index_t row = ALONG_ROWS ? (number) % ROWS : (number) / COLS % ROWS; \
    const index_t col = ALONG_ROWS ? (number) / ROWS % COLS : (number) % COLS
#if SPLIT
#define DELIVER(totals) *PARTIALS_AT(part, RESULT_NUMBER) = totals.whole
#else
#define DELIVER(totals) conclude(PASSED, batch, phase, row, col, &totals), suspect |= is_suspect(&totals)
#endif

// A term that does not count was multiplied as a zero, which gives NaN with an infinite factor. A factor that was
// moved out of the sum can also make or hide an overflow. Such sums are done again, term by term.
#ifndef SCALED
#define SCALED 0
#endif
#define REDOES (GUESSES || SCALED)

// The plans for tests also do some sound sums again, since a suspect one seldom has a result that can be judged.
HELPER bool is_suspect(const totals_t *totals) {
    bool found = SMALLEST && get_group_id(0) % 5 == 2;
    FOR_ALL_LANES found |= SCALED ? !(fabs(totals->lanes[lane]) < INFINITY) : totals->lanes[lane] != totals->lanes[lane];
    return found;
}

// ---- Repacking. A GPU's work-group transposes a tile of TALL lines by WIDE spots through local memory.

#define LOCATE_COPY(side, tile) \
    const index_t across = (side##_PADDED + side##_WIDE - 1) / side##_WIDE; \
    const index_t first_line = (tile) / across * side##_TALL, first_spot = (tile) % across * side##_WIDE
#define FOR_TILE_RUNS(count) \
    UNROLL_STEPS for (uint turn = 0; turn < ((count) + REPACK_GROUP - 1) / REPACK_GROUP; turn++)
#define TURNED(side, line, spot) turned[(spot) * (side##_TALL + 1) + (line)]

#define READ_TILE(side, tile) \
    { \
        LOCATE_COPY(side, tile); \
        FOR_TILE_RUNS(side##_TALL * side##_WIDE / side##_source_GRAIN) { \
            const uint nth = get_local_id(0) + turn * REPACK_GROUP, tall = side##_TALL / side##_source_GRAIN; \
            const uint down = side##_ALONG_LINES ? nth % tall * side##_source_GRAIN : nth / side##_WIDE; \
            const uint along = side##_ALONG_LINES ? nth / tall : nth % side##_WIDE; \
            const index_t line = first_line + down, spot = first_spot + along; \
            const bool has = nth < tall * side##_WIDE && line < side##_LINES && side##_HAS(line, spot); \
            side##_source_run run = 0; \
            if (has && side##_source_GIVEN) run = *(global const side##_source_run *)(side##_SOURCE + side##_FROM(line, spot)); \
            if (nth < tall * side##_WIDE) FOR_GRAIN(side##_source) \
                TURNED(side, down + lane, along) = has ? side##_factor(args, RUN_LANE(side##_source, run, lane), true) : 0; \
        } \
    }

#define WRITE_TILE(side, tile) \
    { \
        LOCATE_COPY(side, tile); \
        FOR_TILE_RUNS(side##_TALL * side##_WIDE / side##_target_GRAIN) { \
            const uint nth = get_local_id(0) + turn * REPACK_GROUP, wide = side##_WIDE / side##_target_GRAIN; \
            const uint down = nth / wide, along = nth % wide * side##_target_GRAIN; \
            const index_t line = first_line + down, spot = first_spot + along; \
            if (down < side##_TALL && line < side##_LINES && spot < side##_PADDED) { \
                side##_target_run run = 0; \
                FOR_GRAIN(side##_target) \
                    SET_RUN_LANE(side##_target, run, lane, JOIN(side##_TYPE, _pack)(TURNED(side, down, along + lane))); \
                global side##_bits *copy = (global side##_bits *)side##_packed; \
                *(global side##_target_run *)(copy + (index_t)(side##_TO(line) + side##_ACROSS(spot))) = run; \
            } \
        } \
    }

// A CPU transposes blocks of runs in its registers, and locates each spot once.
#define COPY_TILE(side, tile) \
    { \
        LOCATE_COPY(side, tile); \
        const index_t spots = AT_MOST(side##_WIDE, side##_PADDED - first_spot); \
        index_t from[side##_WIDE]; \
        for (index_t along = 0; along < spots; along++) from[along] = side##_FROM(0, first_spot + along) - side##_FROM(0, 0); \
        const index_t end_line = AT_MOST(first_line + side##_TALL, side##_LINES); \
        for (index_t along = 0; along < spots; along += side##_target_GRAIN) \
            for (index_t line = first_line; line < end_line; line += side##_source_GRAIN) { \
                side##_source_run runs[side##_target_GRAIN]; \
                bool has[side##_target_GRAIN]; \
                FOR_GRAIN(side##_target) { \
                    has[lane] = side##_HAS(line, first_spot + along + lane), runs[lane] = 0; \
                    if (has[lane] && side##_source_GIVEN) runs[lane] = \
                        *(global const side##_source_run *)(side##_SOURCE + (index_t)(side##_FROM(line, 0) + from[along + lane])); \
                } \
                UNROLL for (int down = 0; down < side##_source_GRAIN; down++) { \
                    side##_target_run run = 0; \
                    FOR_GRAIN(side##_target) SET_RUN_LANE(side##_target, run, lane, \
                        JOIN(side##_TYPE, _pack)(has[lane] ? side##_factor(args, RUN_LANE(side##_source, runs[lane], down), true) : 0)); \
                    const index_t to = side##_TO(line + down) + side##_ACROSS(first_spot + along); \
                    *(global side##_target_run *)((global side##_bits *)side##_packed + to) = run; \
                } \
            } \
    }

#if left_COPIED
DECLARE_RUN(left_source, left_source_TYPE);
DECLARE_RUN(left_target, left_TYPE);
#else
#define left_TILES 0
#endif
#if right_COPIED
DECLARE_RUN(right_source, right_source_TYPE);
DECLARE_RUN(right_target, right_TYPE);
#endif
