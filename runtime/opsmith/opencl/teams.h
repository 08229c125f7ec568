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
#define MERGE_IN_LOCAL_MEMORY(R, states, count, team, spacing, group) \
    if (team > 1) { \
        local R##_t *slots = (local R##_t *)shared + get_local_id(0); \
        FOR_TALLIES(count) slots[tally * group] = (states)[tally]; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        for (uint gap = team / 2; gap; gap /= 2) { \
            if (member < gap) FOR_TALLIES(count) \
                slots[tally * group] = R##_merge(slots[tally * group], slots[tally * group + gap * spacing]); \
            barrier(CLK_LOCAL_MEM_FENCE); \
        } \
        FOR_TALLIES(count) (states)[tally] = (slots - member * spacing)[tally * group]; \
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
#define MERGE_NEIGHBOURS(R, state, team, group) MERGE_IN_LOCAL_MEMORY(R, &state, 1, team, 1, group)
#endif

// The state of a row whose vectors lie along it.
#define MERGE_TOTALS(R, totals, state) \
    UNROLL for (int gap = TALLIES / 2; gap; gap /= 2) \
        FOR_TALLIES(TALLIES / 2) if (tally < gap) totals[tally] = R##_merge(totals[tally], totals[tally + gap]); \
    R##_t state = totals[0]; \
    MERGE_NEIGHBOURS(R, state, TEAM, GROUP)

#define MERGE_ROW(R, name) MERGE_TOTALS(R, name##_totals, name##_state)
#define MERGE_FINISHERS(R, name) MERGE_NEIGHBOURS(R, name##_state, FINISHERS, FINISH_GROUP)

// Partial results lie as [row][part]. FOLD neighbouring rows belong to one row of the stage.
#define PARTIAL(R, partials, row, part) ((global R##_t *)partials)[(row) * PARTS + (part)]

#if ALONG_ROWS
#define STORE_PARTIALS(R, name, partials) \
    { \
        MERGE_IN_LOCAL_MEMORY(R, name##_totals, LANES, TEAM, TEAMS, GROUP) \
        FOR_ALL_LANES if (member == 0 && LANE_EXISTS) PARTIAL(R, partials, row + lane, part) = name##_totals[lane]; \
    }
#else
#define STORE_PARTIALS(R, name, partials) \
    { \
        MERGE_TOTALS(R, name##_totals, name##_state) \
        if (member == 0 && active) PARTIAL(R, partials, row, part) = name##_state; \
    }
#endif
