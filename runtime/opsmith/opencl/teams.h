// Reductions that a team of work-items shares. `member` is a work-item's place in its team.
//
// A work-item keeps TALLIES states, each for its share of the lanes. Terms go into the tallies of one block,
// blocks into totals, and totals through a tree; the planner bounds each count, and so the depth of a sum.

#define SHARED_MEMORY local ulong shared[SHARED_WORDS]
#define FOR_TALLIES(count) UNROLL for (int tally = 0; tally < count; tally++)

#define TOTALS(R, name) \
    R##_t name##_totals[TALLIES]; \
    FOR_TALLIES(TALLIES) name##_totals[tally] = R##_none()

#define OPEN_BLOCK(R, name) \
    R##_t name##_tallies[TALLIES]; \
    FOR_TALLIES(TALLIES) name##_tallies[tally] = R##_none()

#define TALLY(R, name, term) name##_tallies[lane % TALLIES] = R##_merge(name##_tallies[lane % TALLIES], term)
#define TALLY_MEAN(name, term) (name##_tallies[lane % TALLIES].count += 1, name##_tallies[lane % TALLIES].sum += term)
#define CENTRES(name) \
    acc_t name##_centres[TALLIES]; \
    FOR_TALLIES(TALLIES) name##_centres[tally] = moments_f_mean(name##_tallies[tally])
#define TALLY_DEVIATION(name, term) \
    name##_tallies[lane % TALLIES].squares += square_f((term) - name##_centres[lane % TALLIES])

#define CLOSE_BLOCK(R, name) \
    FOR_TALLIES(TALLIES) name##_totals[tally] = \
        block == 0 ? name##_tallies[tally] : R##_merge(name##_totals[tally], name##_tallies[tally])

// Leaves every member with the team's states. Members stand `spacing` work-items apart in a group of `group`.
#define MERGE_IN_LOCAL_MEMORY(R, states, count, team, member, spacing, group) \
    if (team > 1) { \
        local R##_t *slots = (local R##_t *)shared + get_local_id(0); \
        FOR_TALLIES(count) slots[tally * group] = (states)[tally]; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        for (uint gap = team / 2; gap; gap /= 2) { \
            if (member < gap) FOR_TALLIES(count) \
                slots[tally * group] = R##_merge(slots[tally * group], slots[tally * group + gap * spacing]); \
            barrier(CLK_LOCAL_MEM_FENCE); \
        } \
        FOR_TALLIES(count) (states)[tally] = (slots - (member) * spacing)[tally * group]; \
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

#define MERGE_NEIGHBOURS(R, state, team, group) \
    MERGE_IN_WARP(R, state, team < 32 ? team : 32) \
    if (team > 32) { \
        local R##_t *slots = (local R##_t *)shared + (get_local_id(0) - member) / 32; \
        if (member % 32 == 0) slots[member / 32] = state; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        state = slots[member % ((team + 31) / 32)]; \
        MERGE_IN_WARP(R, state, team / 32) \
        barrier(CLK_LOCAL_MEM_FENCE); \
    }
#else
#define MERGE_NEIGHBOURS(R, state, team, group) MERGE_IN_LOCAL_MEMORY(R, &state, 1, team, member, 1, group)
#endif

// The state of a row whose vectors lie along it.
#define MERGE_TOTALS(R, totals, state) \
    UNROLL for (int gap = TALLIES / 2; gap; gap /= 2) \
        FOR_TALLIES(TALLIES / 2) if (tally < gap) totals[tally] = R##_merge(totals[tally], totals[tally + gap]); \
    R##_t state = totals[0]; \
    MERGE_NEIGHBOURS(R, state, TEAM, GROUP)

#define MERGE_ROW(R, name) MERGE_TOTALS(R, name##_totals, name##_state)

// A later sweep runs backwards, and so starts on what the one before left in the cache.
#define GROUP_OF_SWEEP(number) (index_t)(number % 2 ? get_group_id(0) : get_num_groups(0) - 1 - get_group_id(0))

// Each work-item of the row schedule sums its own cols across the rows of its turns.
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
        MERGE_IN_LOCAL_MEMORY(R, name##_totals[block * STEPS + step], LANES, TEAMS, team, TEAM, GROUP) \
        FOR_ALL_LANES if (team == 0 && LANE_EXISTS) \
            STATES(R, partials)[get_group_id(0) * COLS + COL + lane] = name##_totals[block * STEPS + step][lane]; \
    }

// Partial results lie so that neighbouring work-items write neighbouring ones. In the column schedule, a result
// has those of FOLD rows: the first is ROW_OF(result), and the others lie FOLD_AT(folded) further.
#define STATES(R, partials) ((global R##_t *)partials)
#define CROSS_PARTIAL_AT(result, nth) ((nth) * COLS + (result))

#if ALONG_ROWS
#define PARTIAL_AT(result, nth) ((nth) / FOLD * ROWS + ROW_OF(result) + FOLD_AT((nth) % FOLD))
#define STORE_PARTIALS(R, name, partials) \
    { \
        MERGE_IN_LOCAL_MEMORY(R, name##_totals, LANES, TEAM, member, TEAMS, GROUP) \
        FOR_ALL_LANES if (member == 0 && LANE_EXISTS) STATES(R, partials)[part * ROWS + row + lane] = name##_totals[lane]; \
    }
#else
#define ROW_OF(result) (result)
#define PARTIAL_AT(result, nth) ((result) * PARTS + (nth))
#define STORE_PARTIALS(R, name, partials) \
    { \
        MERGE_TOTALS(R, name##_totals, name##_state) \
        if (member == 0 && active) STATES(R, partials)[PARTIAL_AT(row, part)] = name##_state; \
    }
#endif

// FINISHERS work-items share the partial results of each result. They are neighbours, unless SPACED.
#define FINISH_TEAMS (FINISH_GROUP / FINISHERS)
#define FINISH_MEMBER (SPACED ? get_local_id(0) / FINISH_TEAMS : get_local_id(0) % FINISHERS)
#define FINISH_TEAM (SPACED ? get_local_id(0) % FINISH_TEAMS : get_local_id(0) / FINISHERS)

// Four at a time, so that their loads overlap.
#define FOR_PARTIALS for (index_t nth = member; nth < FOLD * PARTS; nth += 4 * FINISHERS)
#define NEXT_PARTIALS(R, partials, at) \
    R##_t four[4]; \
    FOR_TALLIES(4) { \
        const index_t own = nth + tally * FINISHERS; \
        four[tally] = R##_none(); \
        if (own < FOLD * PARTS) four[tally] = STATES(R, partials)[at(result, own)]; \
    } \
    const R##_t next = R##_merge(R##_merge(four[0], four[1]), R##_merge(four[2], four[3]))

#if SPACED
#define MERGE_FINISHERS(R, name) \
    MERGE_IN_LOCAL_MEMORY(R, &name##_state, 1, FINISHERS, member, FINISH_TEAMS, FINISH_GROUP)
#else
#define MERGE_FINISHERS(R, name) MERGE_NEIGHBOURS(R, name##_state, FINISHERS, FINISH_GROUP)
#endif
