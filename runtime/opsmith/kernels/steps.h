// Recurrences. A `row` is one element of the indices that the steps do not mix, and a team takes it through them all.

#define TAKE_ROW(team) \
    const index_t unit = (index_t)get_group_id(0) * TEAMS + (team); \
    const bool active = unit < ROWS; \
    const index_t row = active ? unit : 0, col = 0

#define WRITE(buffer, at, value) \
    do { \
        if (buffer##_GIVEN && active) buffer[at] = JOIN(buffer##_TYPE, _pack)(value); \
    } while (0)

#if MIXES
// The members share the elements of each statement, and pass them on through memory.

#define STEPS_POSITION \
    const uint member = get_local_id(0) % TEAM; \
    TAKE_ROW(get_local_id(0) / TEAM)

#define FOR_ELEMENTS(count) for (index_t nth = member; active && nth < (index_t)(count); nth += TEAM)

#if TEAM > 1
#define WAIT_FOR_TEAM barrier(CLK_GLOBAL_MEM_FENCE)
#else
#define WAIT_FOR_TEAM
#endif

#else
// A round takes BLOCK steps. It loads their feeds into queues, runs them in order, and stores their queued results.
// So many loads are under way together, though each step waits for the last.

#define BLOCK (HELPERS * STEPS)

#if TEAM > 1 && !INTERLEAVED
// For steps that are neighbours in memory. The group's first work-items run the steps, one for each row. Meanwhile
// its last ones, HELPERS for each row, load the next round and store the last, in the other side of each queue.

#define STEPS_POSITION \
    const int place = (int)get_local_id(0) - (GROUP - HELPERS * TEAMS); \
    const bool runs = get_local_id(0) < TEAMS, helps = place >= 0; \
    const int helper = place % HELPERS; \
    const uint team = helps ? place / HELPERS : get_local_id(0) % TEAMS; \
    TAKE_ROW(team)

// The spare element puts the steps of one row in different banks.
#define QUEUE(type, name) local type name[2][BLOCK][TEAMS + 1]
#define QUEUED(name) name[side ^ helps][nth][team]

#define FOR_ROUNDS(count) for (long first = -BLOCK, side = 0; first < (count) + BLOCK; first += BLOCK, side ^= 1)
#define FOR_OWN_STEPS UNROLL for (int own = 0, nth = helper; own < STEPS; own++, nth += HELPERS)

// Past the end the last step is loaded again, so that no branch comes between the loads.
#define FOR_LOADS(count) if (helps && first + BLOCK < (count)) FOR_OWN_STEPS
#define LOADED_TURN(count) (first + BLOCK + nth < (count) ? first + BLOCK + nth : (count) - 1)
#define RUN_TURN (first + nth)
#define FOR_STORES(count) if (helps && first >= BLOCK) FOR_OWN_STEPS if (STORED_TURN < (count))
#define STORED_TURN (first - BLOCK + nth)

#if EFFORT == 2
#define IN_EIGHTS _Pragma("unroll 8")
#else
#define IN_EIGHTS ROLLED
#endif
#define FOR_TURNS(count) \
    if (runs && first >= 0) IN_EIGHTS for (int nth = 0, turns = min((long)(count) - first, (long)BLOCK); nth < turns; nth++)
#define END_ROUND barrier(CLK_LOCAL_MEM_FENCE)

#else
// Each member of a team takes one *leg* of a round, with its queues in registers. The last round may be short.

#define STEPS_POSITION \
    const short_t leg = get_local_id(0) / TEAMS; \
    const uint team = get_local_id(0) % TEAMS; \
    short_t first = 0; \
    TAKE_ROW(team)

#define QUEUE(type, name) type name[STEPS]
#define QUEUED(name) name[nth]

#define FOR_ROUNDS(count) \
    UNROLL for (int whole = 1; whole >= 0; whole--) \
        for (short_t left = (count) - first; left >= (whole ? BLOCK : 1); first += whole ? BLOCK : left, left -= BLOCK)
#define FOR_OWN_STEPS UNROLL for (int nth = 0; nth < STEPS; nth++)
#define STEP_EXISTS (whole || leg * STEPS + nth < left)

#define FOR_LOADS(count) FOR_OWN_STEPS
#define LOADED_TURN(count) (STEP_EXISTS ? RUN_TURN : first)
#define FOR_TURNS(count) FOR_OWN_STEPS if (STEP_EXISTS)
// The mask changes nothing, but shows the compiler that only a leg's first turn can be the loop's first.
#define RUN_TURN (((first + leg * STEPS) & (short_t)((index_t)-1 / 2)) + nth)
#define FOR_STORES FOR_TURNS
#define STORED_TURN RUN_TURN

// A CPU runs work-items one after another between barriers. So this has it take a step of neighbouring rows together.
#if GPU || GROUP == 1
#define END_ROUND
#else
#define END_ROUND barrier(CLK_LOCAL_MEM_FENCE)
#endif
#endif

#if TEAM > 1 && INTERLEAVED
// The members run their legs one after another, and pass the states on like a baton.

#define BATON(type, name) local type name[TEAMS]
#define TAKE_BATON(state, baton) if (first || leg) state = baton[team]
#define PASS_BATON(state, baton) baton[team] = state

#if NVIDIA && TEAMS % 32 == 0 && TEAM <= 16
// The compiler would move the loads of `restrict` buffers into the leg, where all would wait for each.
#undef RESTRICT
#undef SCRATCH
#define RESTRICT
#define SCRATCH(buffer) global JOIN(buffer##_TYPE, _bits) *buffer

// Each pair of legs has a barrier of its own, so the other members go on with their loads and stores.
HELPER void await_leg(int leg, bool comes) {
    if (comes) asm volatile("bar.sync %0, %1;" ::"r"(leg), "n"(2 * TEAMS) : "memory");
}
HELPER void start_next_leg(int leg, bool goes_on) {
    if (goes_on) asm volatile("bar.arrive %0, %1;" ::"r"((leg + 1) % TEAM), "n"(2 * TEAMS) : "memory");
}
#define FOR_OWN_LEG \
    await_leg(leg, first || leg); \
    for (int once = 1; once; once = 0, start_next_leg(leg, leg + 1 < TEAM || left > BLOCK))
#else
#define FOR_OWN_LEG ROLLED for (int running = 0; running < TEAM; running++, barrier(CLK_LOCAL_MEM_FENCE)) if (running == leg)
#endif

#else
#define BATON(type, name)
#define TAKE_BATON(state, baton)
#define PASS_BATON(state, baton)
#define FOR_OWN_LEG
#endif
#endif
