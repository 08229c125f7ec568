// Reductions in one work-item, and the loops of those that run within an element.

// Into `name_state`. Runs of terms are merged pairwise, as a binary counter carries, so that a sum's depth is the
// length of a run plus a logarithm.
#define RUN_LENGTH 8

#define START(R, name) \
    R##_t name##_state = R##_none(), name##_levels[R##_BLOCKED ? 40 : 1]; \
    ulong name##_terms = 0

#define ADD(R, name, term) \
    do { \
        name##_state = R##_merge(name##_state, term); \
        if (R##_BLOCKED && ++name##_terms % RUN_LENGTH == 0) { \
            int level = 0; \
            for (ulong runs = name##_terms / RUN_LENGTH; runs % 2 == 0; runs /= 2) \
                name##_state = R##_merge(name##_levels[level++], name##_state); \
            name##_levels[level] = name##_state; \
            name##_state = R##_none(); \
        } \
    } while (0)

// Where there are at `most` a few terms, one run takes them all.
#define LONG_RUN (4 * RUN_LENGTH)
#define ADD_ONE_OF(most, R, name, term) \
    do { \
        const R##_t name##_next = term; \
        if ((most) <= LONG_RUN) name##_state = R##_merge(name##_state, name##_next); \
        else ADD(R, name, name##_next); \
    } while (0)

// For a position reducer, a term whose position is past those of the others, or none.
#define ADD_LATER(R, name, term) name##_state = R##_append(name##_state, term)

#define END(R, name) \
    for (ulong runs = name##_terms / RUN_LENGTH, level = 0; runs; runs /= 2, level++) \
        if (runs % 2) name##_state = R##_merge(name##_levels[level], name##_state)

// A `loop` is 2 where the planner knows its turns to be few, 1 where it knows them to be many, and else 0.
#define OUTER_LOOP0
#define OUTER_LOOP1
#define OUTER_LOOP2 UNROLL
#define INNER_LOOP0
#define INNER_LOOP2 UNROLL
#if GPU && EFFORT == 2
#define INNER_LOOP1 _Pragma("unroll 8")
#else
#define INNER_LOOP1
#endif

#define FOR_TERMS_UP_TO(loop, index, count) JOIN(OUTER_LOOP, loop) for (long index = 0; index < (count); index++)

// The terms lie in lines, along their index's last axis. A run is a line, or a part of a long one.
#define LAST_AXIS(rank, lengths) (rank ? lengths(rank ? rank - 1 : 0) : 1)
#define LONGEST_RUN(loop) (!GPU && loop == 1 ? 4 * LONG_RUN : LONG_RUN)
#define REST_OF_LINE(start, line) ((line) - (start) % (line))
#define RUN_SIZE(loop, start, line) \
    ((line) <= LONGEST_RUN(loop) ? (line) \
                                 : REST_OF_LINE(start, line) < LONGEST_RUN(loop) ? REST_OF_LINE(start, line) : LONGEST_RUN(loop))
#define FOR_RUNS(loop, start, count, line) \
    JOIN(OUTER_LOOP, loop) for (long start = 0; start < (count); start += RUN_SIZE(loop, start, line))
#define FOR_TERMS_OF_RUN(loop, nth, start, line) \
    JOIN(INNER_LOOP, loop) for (long nth = 0; nth < RUN_SIZE(loop, start, line); nth++)
#define UNFLATTEN_IN_RUN(axes, start, nth, rank, lengths) \
    UNFLATTEN(axes, start, rank, lengths); \
    axes[rank ? rank - 1 : 0] = (LAST_AXIS(rank, lengths) <= LONG_RUN ? 0 : axes[rank ? rank - 1 : 0]) + nth

// A CPU first lists the terms of a long run, so that both steps become vector instructions.
#define START_RUN(R, name, loop, line) \
    const bool name##_listed = LONGEST_RUN(loop) > LONG_RUN && (line) > LONG_RUN; \
    R##_t name##_state = R##_none(), name##_each[LONGEST_RUN(loop) > LONG_RUN ? LONGEST_RUN(loop) : 1]; \
    if (name##_listed) for (int place = 0; place < LONGEST_RUN(loop); place++) name##_each[place] = R##_none()
#define ADD_TO_RUN(nth, R, name, term) \
    do { \
        const R##_t name##_next = term; \
        if (name##_listed) name##_each[nth] = name##_next; \
        else name##_state = R##_merge(name##_state, name##_next); \
    } while (0)
#define END_RUN(R, name, loop) \
    if (name##_listed) { \
        UNROLL for (int gap = LONGEST_RUN(loop) / 2; gap; gap /= 2) \
            for (int place = 0; place < gap; place++) \
                name##_each[place] = R##_merge(name##_each[place], name##_each[place + gap]); \
        name##_state = name##_each[0]; \
    }

// Among few terms, one that does not count is computed all the same.
#define IF_WORTH_COMPUTING(loop, counts) if (loop == 2 || counts)

// The nth of the numbers from 0 on that differ from `offset` by a multiple of `period`.
HELPER long stepped(long offset, long period, long nth) {
    return (period & (period - 1) ? modulo_i(offset, period) : offset & (period - 1)) + nth * period;
}

// The solutions of `factor * root == shared + own` on each axis, for 0 <= root < length. The target comes in the
// parts of `places.h`. Where the factor divides the shared part, a root has such parts too.
#define EQUATION(roots, rank) \
    long roots[rank + 1], roots##_open[rank + 1], roots##_solutions = 1; \
    long roots##first_lane[rank + 1], roots##lane_shift[rank + 1], roots##lanes_multiple[rank + 1]; \
    bool roots##_found = true

#define SOLVE(roots, axis, factor, shared, own, multiple, length) \
    SOLVE_IN(long, INSIDE, roots, axis, factor, shared, own, multiple, length)
#define SHORT_SOLVE(roots, axis, factor, shared, own, multiple, length) \
    SOLVE_IN(short_t, SHORT_INSIDE, roots, axis, factor, shared, own, multiple, length)

#define DIVIDED_EXACTLY(number, divisor) (divisor == 2 ? (number) >> 1 : divisor ? (number) / divisor : 0)
#define SOLVE_IN(type, inside, roots, axis, factor, shared, own, multiple, length) \
    do { \
        const type divisor = factor, grain = LOWEST_BIT(multiple); \
        const bool apart = divisor > 0 && grain > 1 && grain % divisor == 0; \
        const type early = (shared) + (apart ? 0 : (own)), late = apart ? (own) : 0; \
        const type start = DIVIDED_EXACTLY(early, divisor), shift = DIVIDED_EXACTLY(late, divisor); \
        roots##first_lane[axis] = start, roots##lane_shift[axis] = shift; \
        roots##lanes_multiple[axis] = apart ? grain / divisor : 1; \
        roots[axis] = start + shift; \
        roots##_open[axis] = divisor ? 0 : length; \
        roots##_found &= (apart ? shift * divisor == late : start * divisor == early) & (!divisor | inside(start + shift, length)); \
        roots##_solutions *= divisor ? 1 : length; \
    } while (0)

#define FOR_SOLUTIONS(roots) for (long roots##_nth = 0; roots##_nth < roots##_solutions; roots##_nth++)

#define NEXT_SOLUTION(roots, rank) \
    do { \
        long rest = roots##_nth; \
        FOR_AXES_INNERMOST_FIRST(rank) if (roots##_open[axis]) { \
            roots[axis] = roots##first_lane[axis] = rest % roots##_open[axis]; \
            rest /= roots##_open[axis]; \
        } \
    } while (0)
