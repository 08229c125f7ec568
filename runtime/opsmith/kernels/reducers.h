// Each reducer R has a state R_t, and R_none(), R_of(term), R_merge(a, b) and R_result(state).
// Merges are associative and commutative up to rounding. R_BLOCKED says whether their depth matters.
// The table of reducers adds those that a spec can name.

// Since Ampere one instruction takes an extreme and passes NaN on.
#if NVIDIA >= 8 && !DOUBLE
#define EXTREME(name, instruction) \
    HELPER acc_t name(acc_t a, acc_t b) { \
        asm(instruction ".NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); \
        return a; \
    }
EXTREME(larger, "max")
EXTREME(smaller, "min")
#else
#define larger max_f
#define smaller min_f
#endif

// A float beside a long is padded by hand, so that a state holds no undefined bytes.
#if DOUBLE
typedef struct { long integer; acc_t value; } pair_f;
#else
typedef struct { long integer; acc_t value; int padding; } pair_f;
#endif
typedef struct { long integer; long value; } pair_i;

// The first NaN, else the first extreme. Positions break ties, so the order of merges does not matter.
#define POSITION_REDUCER(R, pair, type, beats) \
    typedef pair R##_t; \
    enum { R##_BLOCKED = 0 }; \
    HELPER R##_t R##_none(void) { return (R##_t){-1, 0}; } \
    HELPER R##_t R##_of(type term, long position) { return (R##_t){position, term}; } \
    HELPER bool R##_beats(type a, type b) { return (a beats b) | ((a != a) & (b == b)); } \
    HELPER R##_t R##_merge(R##_t a, R##_t b) { \
        const bool earlier = a.integer < b.integer; \
        const bool wins = earlier ? !R##_beats(b.value, a.value) : R##_beats(a.value, b.value); \
        const bool keep = (b.integer < 0) | ((a.integer >= 0) & wins); \
        return (R##_t){keep ? a.integer : b.integer, keep ? a.value : b.value}; \
    } \
    HELPER long R##_result(R##_t state) { return state.integer; }

// NVIDIA's approximate reciprocal is within one ulp, and its exact one costs a call.
#if NVIDIA && !DOUBLE
HELPER acc_t reciprocal_of(acc_t count) { return native_recip(count); }
#else
HELPER acc_t reciprocal_of(acc_t count) { return 1 / count; }
#endif
HELPER acc_t share_of(acc_t count) { return reciprocal_of(count > 0 ? count : 1); }
HELPER acc_t finite_part(acc_t x) { return x * 0 == 0 ? x : 0; }

// The sums of some terms' deviations from a centre, and of their squares.
typedef struct { acc_t sum, squares; } deviations_f_t;
enum { deviations_f_BLOCKED = 1 };
HELPER deviations_f_t deviations_f_none(void) { return (deviations_f_t){0, 0}; }
HELPER deviations_f_t deviations_f_of(acc_t deviation) { return (deviations_f_t){deviation, deviation * deviation}; }
HELPER deviations_f_t deviations_f_merge(deviations_f_t a, deviations_f_t b) {
    return (deviations_f_t){a.sum + b.sum, a.squares + b.squares};
}

// The same, with the centre. That is kept near the mean, so errors scale with the terms' spread and not with their
// size, and equal terms have none. It is always finite: infinities and NaN go into the sums.
typedef struct { acc_t count, centre, sum, squares; } moments_f_t;
enum { moments_f_BLOCKED = 1 };
HELPER moments_f_t moments_f_none(void) { return (moments_f_t){0, 0, 0, 0}; }

HELPER moments_f_t moments_f_moved(moments_f_t state, acc_t centre) {
    const acc_t shift = centre - state.centre, sum = state.sum - state.count * shift;
    return (moments_f_t){state.count, centre, sum, state.squares - shift * (state.sum + sum)};
}

HELPER moments_f_t moments_f_centred(moments_f_t state) {
    return moments_f_moved(state, state.centre + finite_part(state.sum * share_of(state.count)));
}

// About the centre of the larger part, at most half of the squares cancel when the centre then moves.
HELPER moments_f_t moments_f_merge(moments_f_t a, moments_f_t b) {
    const acc_t centre = a.count >= b.count ? a.centre : b.centre;
    a = moments_f_moved(a, centre), b = moments_f_moved(b, centre);
    return moments_f_centred((moments_f_t){a.count + b.count, centre, a.sum + b.sum, a.squares + b.squares});
}

// The mean, what its rounding leaves, and the sum of squared deviations from it.
HELPER acc_t moments_f_offset(moments_f_t state) { return state.sum * reciprocal_of(state.count); }
HELPER acc_t moments_f_result(moments_f_t state) { return state.centre + moments_f_offset(state); }
HELPER acc_t moments_f_rest(moments_f_t state) {
    return finite_part(moments_f_offset(state) - (moments_f_result(state) - state.centre));
}
HELPER acc_t moments_f_squares(moments_f_t state) {
    const acc_t squares = state.squares - state.sum * moments_f_offset(state);
    return (squares < 0) | (state.count == 0) ? 0 : squares;
}

// A whole row takes two passes. The first moves the centre from one of the terms to about their mean, by a sum in
// `name_state`. Its terms are divided beforehand, so that one large centre cannot make it overflow.
#define FIRST_CENTRE(name, term) acc_t name##_rowcentre = finite_part(term)
#define OFFSET_FROM(centre, term) (((term) - centre) * reciprocal_of(COLS))
#define MOVE_CENTRE(name) name##_rowcentre += finite_part(name##_state)
#define MOMENTS_OF_ROW(centre, deviations) (moments_f_t){COLS, centre, deviations.sum, deviations.squares}

// A reduction in one work-item, into `name_state`. Runs of terms are merged pairwise, as a binary counter
// carries, so that a sum's depth is the length of a run plus a logarithm.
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
#define ADD_ONE_OF(most, R, name, term) \
    do { \
        const R##_t name##_next = term; \
        if ((most) <= 4 * RUN_LENGTH) name##_state = R##_merge(name##_state, name##_next); \
        else ADD(R, name, name##_next); \
    } while (0)

// For a position reducer, a term whose position is past those of the others.
#define ADD_LATER(R, name, term) \
    do { \
        const R##_t name##_next = term; \
        const bool wins = (name##_state.integer < 0) | R##_beats(name##_next.value, name##_state.value); \
        name##_state.integer = wins ? name##_next.integer : name##_state.integer; \
        name##_state.value = wins ? name##_next.value : name##_state.value; \
    } while (0)

#define END(R, name) \
    for (ulong runs = name##_terms / RUN_LENGTH, level = 0; runs; runs /= 2, level++) \
        if (runs % 2) name##_state = R##_merge(name##_levels[level], name##_state)
