// Reductions that a team of work-items shares. `member` is a work-item's place in its team.
//
// A work-item keeps TALLIES states, each for its share of the lanes. Terms go into the tallies of one block,
// blocks into totals, and totals through a tree; the planner bounds each count, and so the depth of a sum.

#define SHARED_MEMORY local ulong shared[SHARED_WORDS]
#define FOR_TALLIES(count) EACH_LANE for (int tally = 0; tally < count; tally++)

// The members of a team are neighbours, unless the teams are INTERLEAVED.
#define MEMBER (INTERLEAVED ? get_local_id(0) / TEAMS : get_local_id(0) % TEAM)
#define OWN_TEAM (INTERLEAVED ? get_local_id(0) % TEAMS : get_local_id(0) / TEAM)

// `clusters.h` changes these.
#define OWN_GROUP ((index_t)get_group_id(0))
#define MEMBERS_BEFORE 0
#define ROW_MEMORY SHARED_MEMORY

// A later sweep runs backwards, and so starts on what the one before left in the cache.
#define GROUP_OF_SWEEP(number) (index_t)(number % 2 ? get_group_id(0) : get_num_groups(0) - 1 - get_group_id(0))

#define TOTALS(R, name) \
    R##_t name##_totals[TALLIES]; \
    FOR_TALLIES(TALLIES) name##_totals[tally] = R##_none()

#define OPEN_BLOCK(R, name) \
    R##_t name##_tallies[TALLIES]; \
    FOR_TALLIES(TALLIES) name##_tallies[tally] = R##_none()

#define TALLY(R, name, term) name##_tallies[lane % TALLIES] = R##_merge(name##_tallies[lane % TALLIES], term)

#define CLOSE_BLOCK(R, name) \
    FOR_TALLIES(TALLIES) name##_totals[tally] = \
        BLOCKS == 1 ? name##_tallies[tally] : R##_merge(name##_totals[tally], name##_tallies[tally])

// In a sweep, each lane may have a row of its own, and so a centre.
#define LANE_CENTRES(name, first, last) \
    acc_t name##_centres[ALONG_ROWS ? LANES : 1]; \
    const index_t name##_row = row; \
    FOR_TALLIES((ALONG_ROWS ? LANES : 1)) { \
        const index_t row = name##_row + tally; \
        CENTRE_BETWEEN(name##_, active && row < ROWS && COLS > 0, first, last); \
        name##_centres[tally] = name##_centre; \
    }
#define LANE_CENTRE(name) name##_centres[ALONG_ROWS ? lane : 0]

// The moments of a block take two passes. Each field has an array of its own, which CPU compilers vectorise.
#define MOMENT_ARRAYS(stem) \
    acc_t stem##counts[TALLIES], stem##means[TALLIES], stem##squares[TALLIES]; \
    FOR_TALLIES(TALLIES) stem##counts[tally] = stem##means[tally] = stem##squares[tally] = 0

// Rows that lie side by side have equal counts, and saying so lets them share registers and reciprocals.
#define COUNT_IN(stem) stem##counts[ALONG_ROWS ? 0 : tally]
#define MOMENTS_IN(stem) (moments_f_t){COUNT_IN(stem), stem##means[tally], stem##squares[tally]}

#define MOMENTS(name) MOMENT_ARRAYS(name##_total)
#define OPEN_MOMENTS(name) MOMENT_ARRAYS(name##_block)
#define TALLY_MEAN(name, term) (name##_blockcounts[lane % TALLIES] += 1, name##_blockmeans[lane % TALLIES] += term)
#define CENTRE(name) FOR_TALLIES(TALLIES) name##_blockmeans[tally] *= share_of(COUNT_IN(name##_block))
#define TALLY_DEVIATION(name, term) \
    name##_blocksquares[lane % TALLIES] += square_f((term) - name##_blockmeans[lane % TALLIES])

#define CLOSE_MOMENTS(name) \
    { \
        const acc_t shared_count = name##_totalcounts[0]; \
        FOR_TALLIES(TALLIES) { \
            const acc_t count = ALONG_ROWS ? shared_count : name##_totalcounts[tally]; \
            const moments_f_t before = {count, name##_totalmeans[tally], name##_totalsquares[tally]}; \
            const moments_f_t merged = moments_f_merge(before, MOMENTS_IN(name##_block)); \
            name##_totalcounts[tally] = merged.count; \
            name##_totalmeans[tally] = merged.mean; \
            name##_totalsquares[tally] = merged.squares; \
        } \
    }

#define MOMENT_TOTALS(name) \
    moments_f_t name##_totals[TALLIES]; \
    FOR_TALLIES(TALLIES) name##_totals[tally] = MOMENTS_IN(name##_total)

// Leaves all `size` members with their merged state. They stand `spacing` work-items apart.
#define MERGE_IN_LOCAL_MEMORY(R, state, size, spacing) \
    if (size > 1) { \
        local R##_t *slot = (local R##_t *)shared + get_local_id(0); \
        *slot = state; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        for (uint gap = size / 2; gap; gap /= 2) { \
            if (member < gap) *slot = R##_merge(*slot, slot[gap * spacing]); \
            barrier(CLK_LOCAL_MEM_FENCE); \
        } \
        state = *(slot - member * spacing); \
        barrier(CLK_LOCAL_MEM_FENCE); \
    }

#if SHUFFLE
// NVIDIA's OpenCL has no sub-group functions, but takes the PTX instruction.
#define MERGE_IN_WARP(R, state, width) \
    UNROLL for (int gap = 1; gap < (width); gap *= 2) { \
        union { R##_t whole; uint words[sizeof(R##_t) / 4]; } other = {state}; \
        UNROLL for (int word = 0; word < sizeof(R##_t) / 4; word++) \
            asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(other.words[word]) : "r"(gap)); \
        state = R##_merge(state, other.whole); \
    }

#define MERGE_NEIGHBOURS(R, state, size) \
    MERGE_IN_WARP(R, state, size < 32 ? size : 32) \
    if (size > 32) { \
        local R##_t *slots = (local R##_t *)shared + (get_local_id(0) - member) / 32; \
        if (member % 32 == 0) slots[member / 32] = state; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        state = slots[member % ((size + 31) / 32)]; \
        MERGE_IN_WARP(R, state, size / 32) \
        barrier(CLK_LOCAL_MEM_FENCE); \
    }
#else
#define MERGE_NEIGHBOURS(R, state, size) MERGE_IN_LOCAL_MEMORY(R, state, size, 1)
#endif

#define MERGE_MEMBERS(R, state, size, interleaved, teams) \
    if (interleaved) { MERGE_IN_LOCAL_MEMORY(R, state, size, teams) } else { MERGE_NEIGHBOURS(R, state, size) }

// The state of a row whose vectors lie along it.
#define MERGE_TOTALS(R, totals, state) \
    UNROLL for (int gap = TALLIES / 2; gap; gap /= 2) \
        UNROLL for (int tally = 0; tally < TALLIES / 2; tally++) if (tally < gap) \
            totals[tally] = R##_merge(totals[tally], totals[tally + gap]); \
    state = totals[0]; \
    MERGE_MEMBERS(R, state, TEAM, INTERLEAVED, TEAMS)

#define MERGE_ROW(R, name) R##_t name##_state; MERGE_TOTALS(R, name##_totals, name##_state)

// Merges `layers` lines of `width` vectors lane by lane. This work-item's vector is at `place` in line `layer`.
// The lanes are then dealt out over the whole group: `merged[own]` is that of lane OWN_LANE(layers) of a line.
#define OWN_LANES(layers) ((LANES + layers - 1) / layers)
#define OWN_LANE(layers) (layers > 1 ? get_local_id(0) + own * GROUP : get_local_id(0) * LANES + own)
#define FOR_OWN_LANES(layers) \
    UNROLL for (int own = 0; own < OWN_LANES(layers); own++) if (OWN_LANE(layers) < GROUP / layers * LANES)

#define MERGE_LAYERS(R, merged, states, layers, layer, width, place) \
    if (layers > 1) { \
        local R##_t *slots = (local R##_t *)shared; \
        FOR_ALL_LANES slots[(layer * width + place) * LANES + lane] = states[lane]; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        FOR_OWN_LANES(layers) UNROLL for (int top = 0; top < layers; top += 4) { \
            R##_t run = slots[top * width * LANES + OWN_LANE(layers)]; \
            UNROLL for (int next = top + 1; next < top + 4 && next < layers; next++) \
                run = R##_merge(run, slots[next * width * LANES + OWN_LANE(layers)]); \
            merged[own] = top ? R##_merge(merged[own], run) : run; \
        } \
        barrier(CLK_LOCAL_MEM_FENCE); \
    } else FOR_OWN_LANES(1) merged[own] = states[own]

// Each work-item of the row schedule sums its own cols across the rows of its turns.
#define UNIT_OF_TURN(turn) \
    (GPU ? ((turn) * PARTS + (index_t)get_group_id(0)) * TEAMS + team : (index_t)get_group_id(0) * TURNS + (turn))
#define FOR_OWN_VECTORS \
    for (int block = 0; block < BLOCKS; block++) \
        UNROLL_STEPS for (int step = 0; step < STEPS && (GPU || REACHES(COL)); step++)

#define CROSS_TOTALS(R, name) \
    R##_t name##_totals[BLOCKS * STEPS][LANES]; \
    FOR_OWN_VECTORS FOR_ALL_LANES name##_totals[block * STEPS + step][lane] = R##_none()

#define CROSS_TALLY(R, name, term) \
    name##_totals[block * STEPS + step][lane] = R##_merge(name##_totals[block * STEPS + step][lane], term)

#define STORE_CROSS_PARTIALS(R, name, partials) \
    FOR_OWN_VECTORS { \
        R##_t merged[LANES]; \
        MERGE_LAYERS(R, merged, name##_totals[block * STEPS + step], TEAMS, team, TEAM, member); \
        FOR_OWN_LANES(TEAMS) { \
            const index_t col = (block * STEPS + step) * PITCH + OWN_LANE(TEAMS); \
            if (col < COLS) STATES(R, partials)[CROSS_PARTIAL_AT(col, get_group_id(0))] = merged[own]; \
        } \
    }

// Partial results lie so that neighbouring work-items write neighbouring ones. In the column schedule, a result
// has those of FOLD rows: the first is ROW_OF(result), and the others lie FOLD_AT(folded) further.
// MERGE_PART leaves a part's states in `name_merged[own]`, for the rows that FOR_MERGED_ROWS goes through.
#define STATES(R, partials) ((global R##_t *)partials)
#define CROSS_PARTIAL_AT(result, nth) ((nth) * COLS + (result))

#if ALONG_ROWS
#define SWEEP_POSITION(group, parts) \
    const index_t strip = (group) % STRIPS, part = (group) / STRIPS; \
    const index_t row = (strip * TEAMS + team) * LANES; \
    const bool active = row < ROWS; \
    const index_t first = PART_START(part) + member
#define PARTIAL_AT(result, nth) ((nth) / FOLD * ROWS + ROW_OF(result) + FOLD_AT((nth) % FOLD))
#define OWN_PARTIAL (part * ROWS + row)
#define MERGE_PART(R, name) \
    R##_t name##_merged[LANES]; \
    MERGE_LAYERS(R, name##_merged, name##_totals, TEAM, member, TEAMS, team)
#define MERGED_ROW (strip * TEAMS * LANES + (index_t)OWN_LANE(TEAM))
#define FOR_MERGED_ROWS FOR_OWN_LANES(TEAM) if (MERGED_ROW < ROWS)
#else
// Neighbouring teams take the same part of different rows, and so share what does not depend on the row.
#define SWEEP_POSITION(group, parts) \
    const index_t unit = (group) * TEAMS + team; \
    const index_t row = unit % ROWS, part = unit / ROWS; \
    const bool active = TEAMS == 1 || part < (parts); \
    const index_t first = PART_START(part) + member * LANES - SHIFT(row)
#define ROW_OF(result) (result)
#define PARTIAL_AT(result, nth) ((result) * PARTS + (nth))
#define OWN_PARTIAL PARTIAL_AT(row, part)
#define MERGE_PART(R, name) R##_t name##_merged[1]; MERGE_TOTALS(R, name##_totals, name##_merged[0])
#define MERGED_ROW (unit % ROWS)
#define FOR_MERGED_ROWS for (int own = 0; own < 1; own++) if (active && member == 0)
#endif

// FINISHERS work-items share the partial results of each result. They are neighbours, unless SPACED.
#define FINISH_TEAMS (FINISH_GROUP / FINISHERS)
#define FINISH_MEMBER (SPACED ? get_local_id(0) / FINISH_TEAMS : get_local_id(0) % FINISHERS)
#define FINISH_TEAM (SPACED ? get_local_id(0) % FINISH_TEAMS : get_local_id(0) / FINISHERS)
#define MERGE_FINISHERS(R, name) MERGE_MEMBERS(R, name##_state, FINISHERS, SPACED, FINISH_TEAMS)

// Four at a time, so that their loads overlap.
#define FOR_PARTIALS for (index_t nth = member; nth < FOLD * PARTS; nth += 4 * FINISHERS)
#define NEXT_PARTIALS(R, partials, at) \
    R##_t four[4]; \
    UNROLL for (int tally = 0; tally < 4; tally++) { \
        const index_t own = nth + tally * FINISHERS; \
        four[tally] = R##_none(); \
        if (own < FOLD * PARTS) four[tally] = STATES(R, partials)[at(result, own)]; \
    } \
    const R##_t next = R##_merge(R##_merge(four[0], four[1]), R##_merge(four[2], four[3]))
