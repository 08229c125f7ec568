// Recurrences. A `row` is one element of the indices that the steps do not mix, and a team takes it through them all.
// Its members share the elements of each statement, and pass them on through memory.

#define STEPS_POSITION \
    const uint member = get_local_id(0) % TEAM; \
    const index_t unit = (index_t)get_group_id(0) * (GROUP / TEAM) + get_local_id(0) / TEAM; \
    const bool active = unit < ROWS; \
    const index_t row = active ? unit : 0, col = 0

// Unrolled, the loads of several steps are under way together.
#if GPU && EFFORT == 2 && !MIXES
#define FOR_STEPS(count) _Pragma("unroll 8") for (long turn = 0; turn < (count); turn++)
#else
#define FOR_STEPS(count) for (long turn = 0; turn < (count); turn++)
#endif

#define FOR_ELEMENTS(count) for (index_t nth = member; active && nth < (index_t)(count); nth += TEAM)

#if TEAM > 1
#define WAIT_FOR_TEAM barrier(CLK_GLOBAL_MEM_FENCE)
#else
#define WAIT_FOR_TEAM
#endif

// A CPU runs work-items one after another between barriers. So this has it take a step of neighbouring rows together.
#if GPU || GROUP == 1
#define KEEP_IN_STEP
#else
#define KEEP_IN_STEP barrier(CLK_LOCAL_MEM_FENCE)
#endif

#define WRITE(buffer, at, value) \
    do { \
        if (buffer##_GIVEN && active) buffer[at] = JOIN(buffer##_TYPE, _pack)(value); \
    } while (0)
