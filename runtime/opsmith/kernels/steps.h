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
#define FOR_ROUNDS(count) for (long first = -LEAD, side = 0; first < (count) + LEAD; first += BLOCK, side ^= 1)
#define FOR_OWN_STEPS UNROLL for (int own = 0, nth = helper; own < STEPS; own++, nth += HELPERS)

// Past the end the last step is loaded again, so that no branch comes between the loads.
#define FOR_LOADS(count) if (helps && first + LEAD < (count)) FOR_OWN_STEPS
#define LOADED_TURN(count) (first + LEAD + nth < (count) ? first + LEAD + nth : (count) - 1)
#define RUN_TURN (first + nth)
#define FOR_STORES(count) if (helps && first >= LEAD) FOR_OWN_STEPS if (STORED_TURN < (count))
#define STORED_TURN (first - LEAD + nth)

#if TEAM > 1
// The group's first work-items run the steps, one for each row. Meanwhile its last ones, HELPERS for each row, load
// the next round and store the last, in the other side of each queue. INTERLEAVED helpers take neighbouring rows.

#define LEAD BLOCK
#define STEPS_POSITION \
    const int place = (int)get_local_id(0) - (GROUP - HELPERS * TEAMS); \
    const bool runs = get_local_id(0) < TEAMS, helps = place >= 0; \
    const int helper = INTERLEAVED ? place / TEAMS : place % HELPERS; \
    const uint team = helps && !INTERLEAVED ? place / HELPERS : get_local_id(0) % TEAMS; \
    TAKE_ROW(team)

// The spare element puts the steps of one row in different banks.
#define QUEUE(type, name) local type name[2][BLOCK][TEAMS + !INTERLEAVED]
#define QUEUED(name) name[side ^ helps][nth][team]

#if EFFORT == 2
#define IN_EIGHTS _Pragma("unroll 8")
#else
#define IN_EIGHTS ROLLED
#endif
#define FOR_TURNS(count) \
    if (runs && first >= 0) IN_EIGHTS for (int nth = 0, turns = min((long)(count) - first, (long)BLOCK); nth < turns; nth++)
#define END_ROUND barrier(CLK_LOCAL_MEM_FENCE)

#else
// A work-item does all three, and its queues are registers.

#define LEAD 0
#define STEPS_POSITION \
    const bool helps = true; \
    const int helper = 0; \
    TAKE_ROW(get_local_id(0))

#define QUEUE(type, name) type name[STEPS]
#define QUEUED(name) name[nth]
#define FOR_TURNS(count) FOR_OWN_STEPS if (RUN_TURN < (count))

// A CPU runs work-items one after another between barriers. So this has it take a step of neighbouring rows together.
#if GPU || GROUP == 1
#define END_ROUND
#else
#define END_ROUND barrier(CLK_LOCAL_MEM_FENCE)
#endif
#endif
#endif
