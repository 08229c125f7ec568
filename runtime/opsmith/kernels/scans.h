// Scans. A row is cut into parts, a part into blocks, and a block into a run of consecutive cols for each member
// of a team. With REVERSE all of these are counted from the row's end. A run holds the STEPS vectors of a work-item:
// they lie along one row or, with ALONG_ROWS, across WIDTH of them.

#define WIDTH (ALONG_ROWS ? LANES : 1)
#define RUN (STEPS * LANES / WIDTH)
#define FOR_WIDTH UNROLL for (int across = 0; across < WIDTH; across++)

// Runs past the row's end are left without cols, on whichever side they lie.
#define NTH_RUN(block) ((part * PART_BLOCKS + (block)) * TEAM + member)
#define COL_AT(block, step) \
    ((REVERSE ? RUNS - 1 - NTH_RUN(block) : NTH_RUN(block)) * RUN + (step) * (LANES / WIDTH) - SHIFT(row))

#define SCAN_POSITION \
    SHARED_MEMORY; \
    const uint member = MEMBER, team = OWN_TEAM; \
    const index_t strip = (index_t)get_group_id(0) / PARTS, part = (index_t)get_group_id(0) % PARTS; \
    const index_t row = (strip * TEAMS + team) * WIDTH; \
    const bool active = row < ROWS, full = false

#define FOR_SCAN_BLOCKS for (index_t block = 0; block < PART_BLOCKS; block++)

// The state of the nth term of a run, in the order of the scan.
#define IN_RUN(name, nth) name##_run[(REVERSE ? RUN - 1 - (nth) : (nth)) * WIDTH + across]

// Leaves each term's prefix within its run in its place, and the run's total in `name_own`.
#define SCAN_RUNS(R, name) \
    R##_t name##_own[WIDTH]; \
    FOR_WIDTH name##_own[across] = R##_none(); \
    UNROLL for (int nth = 0; nth < RUN; nth++) FOR_WIDTH { \
        const R##_t before = name##_own[across], term = IN_RUN(name, nth); \
        name##_own[across] = nth ? R##_merge(before, term) : term; \
        IN_RUN(name, nth) = EXCLUSIVE ? before : name##_own[across]; \
    }

// From the members' `own` states, those of the members `before` each, and of `all`.
#define SCAN_IN_LOCAL_MEMORY(R, own, before, all) \
    { \
        const int spacing = INTERLEAVED ? TEAMS : 1; \
        local R##_t *slot = (local R##_t *)shared + get_local_id(0); \
        FOR_WIDTH slot[across * GROUP] = own[across]; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        for (int gap = 1; gap < TEAM; gap *= 2) { \
            if (member >= gap) FOR_WIDTH own[across] = R##_merge(slot[across * GROUP - gap * spacing], own[across]); \
            barrier(CLK_LOCAL_MEM_FENCE); \
            FOR_WIDTH slot[across * GROUP] = own[across]; \
            barrier(CLK_LOCAL_MEM_FENCE); \
        } \
        FOR_WIDTH { \
            before[across] = R##_none(); \
            if (member) before[across] = slot[across * GROUP - spacing]; \
            all[across] = slot[across * GROUP + (TEAM - 1 - member) * spacing]; \
        } \
        barrier(CLK_LOCAL_MEM_FENCE); \
    }

#if TEAM == 1
#define SCAN_MEMBERS(R, own, before, all) FOR_WIDTH before[across] = R##_none(), all[across] = own[across]
#elif SHUFFLE && !INTERLEAVED
// The state of another work-item of the warp. `how` is "up" or "idx".
#define SHUFFLED(R, name, state, how, which, last) \
    union { R##_t whole; uint words[sizeof(R##_t) / 4]; } name = {state}; \
    UNROLL for (int word = 0; word < sizeof(R##_t) / 4; word++) \
        asm volatile("shfl.sync." how ".b32 %0, %0, %1, " last ", 0xffffffff;" : "+r"(name.words[word]) : "r"((uint)(which)))

#define SCAN_IN_WARP(R, state, width, place) \
    UNROLL for (int gap = 1; gap < (width); gap *= 2) { \
        SHUFFLED(R, other, state, "up", gap, "0"); \
        if ((place) >= gap) state = R##_merge(other.whole, state); \
    }

#define SCAN_MEMBERS(R, own, before, all) \
    { \
        const uint width = TEAM < 32 ? TEAM : 32, warps = (TEAM + 31) / 32, place = member % 32; \
        SCAN_IN_WARP(R, own[0], width, place) \
        SHUFFLED(R, previous, own[0], "up", 1, "0"); \
        before[0] = R##_none(); \
        if (place) before[0] = previous.whole; \
        if (warps == 1) { \
            SHUFFLED(R, last, own[0], "idx", get_local_id(0) % 32 | (width - 1), "31"); \
            all[0] = last.whole; \
        } else { \
            local R##_t *slots = (local R##_t *)shared + (get_local_id(0) - member) / 32; \
            if (place == 31) slots[member / 32] = own[0]; \
            barrier(CLK_LOCAL_MEM_FENCE); \
            R##_t state = slots[place % warps]; \
            barrier(CLK_LOCAL_MEM_FENCE); \
            SCAN_IN_WARP(R, state, warps, place) \
            SHUFFLED(R, earlier, state, "idx", (member / 32 + 31) % 32, "31"); \
            SHUFFLED(R, last, state, "idx", warps - 1, "31"); \
            if (member >= 32) before[0] = R##_merge(earlier.whole, before[0]); \
            all[0] = last.whole; \
        } \
    }
#else
#define SCAN_MEMBERS SCAN_IN_LOCAL_MEMORY
#endif

// The totals of a part's blocks so far. They carry as a counter in base 4 does, so that a sum stays shallow.
#define LEVELS_OF(R) (R##_BLOCKED ? LEVELS : 1)
#define CARRIES(R, name) \
    R##_t name##_carries[LEVELS_OF(R)][WIDTH]; \
    UNROLL for (int level = 0; level < LEVELS_OF(R); level++) FOR_WIDTH name##_carries[level][across] = R##_none()

#define CARRY(R, name, total) \
    FOR_WIDTH name##_carries[0][across] = R##_merge(name##_carries[0][across], total[across]); \
    UNROLL for (int level = 1; level < LEVELS_OF(R); level++) if ((block + 1) % (1 << 2 * level) == 0) FOR_WIDTH { \
        name##_carries[level][across] = R##_merge(name##_carries[level][across], name##_carries[level - 1][across]); \
        name##_carries[level - 1][across] = R##_none(); \
    }

#define CARRIED(R, name, state) \
    state = name##_carries[0][across]; \
    UNROLL for (int level = 1; level < LEVELS_OF(R); level++) state = R##_merge(name##_carries[level][across], state)

#define PART_TOTAL(R, partials, part) \
    STATES(R, partials)[ALONG_ROWS ? (part) * ROWS + row + across : row * PARTS + (part)]

#define STORE_TOTALS(R, name, partials) \
    R##_t own[WIDTH], before[WIDTH], all[WIDTH]; \
    FOR_WIDTH { CARRIED(R, name, own[across]); } \
    SCAN_MEMBERS(R, own, before, all); \
    FOR_WIDTH if (member == 0 && row + across < ROWS) PART_TOTAL(R, partials, part) = all[across]

// Leaves the state of the parts before this one in `name_earlier`.
#if FINISHERS
#define EARLIER_PARTS(R, name, partials) \
    R##_t name##_earlier[WIDTH]; \
    { \
        R##_t own[WIDTH], before[WIDTH]; \
        FOR_WIDTH { \
            START(R, others); \
            for (index_t nth = member; nth < part && row + across < ROWS; nth += TEAM) \
                ADD(R, others, PART_TOTAL(R, partials, nth)); \
            END(R, others); \
            own[across] = others_state; \
        } \
        SCAN_MEMBERS(R, own, before, name##_earlier); \
    }
#else
#define EARLIER_PARTS(R, name, partials) R##_t name##_earlier[WIDTH]; FOR_WIDTH name##_earlier[across] = R##_none()
#endif

// Leaves the state of all that comes before this work-item's run in `name_before`.
#define SCAN_BLOCK(R, name) \
    R##_t name##_before[WIDTH], name##_all[WIDTH]; \
    SCAN_MEMBERS(R, name##_own, name##_before, name##_all); \
    FOR_WIDTH { \
        R##_t carried; \
        CARRIED(R, name, carried); \
        name##_before[across] = R##_merge(R##_merge(name##_earlier[across], carried), name##_before[across]); \
    } \
    CARRY(R, name, name##_all)

#define PREFIX(R, name) R##_result(R##_merge(name##_before[lane % WIDTH], name##_run[step * LANES + lane]))
