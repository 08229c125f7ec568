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
#elif WIDE_OFFSETS
typedef struct { long integer; acc_t value; int padding; } pair_f;
#else
typedef struct { int integer; acc_t value; } pair_f;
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
    HELPER R##_t R##_append(R##_t a, R##_t later) { \
        const bool wins = (later.integer >= 0) & ((a.integer < 0) | R##_beats(later.value, a.value)); \
        return (R##_t){wins ? later.integer : a.integer, wins ? later.value : a.value}; \
    } \
    HELPER long R##_result(R##_t state) { return state.integer; }

// A CPU's compiler vectorises no pairs. So there a float and its position are one integer, and the largest wins.
#if GPU || DOUBLE || WIDE_OFFSETS
#define FLOAT_POSITION_REDUCER POSITION_REDUCER
#else
#define FLOAT_POSITION_REDUCER(R, pair, type, beats) \
    typedef long R##_t; \
    enum { R##_BLOCKED = 0 }; \
    HELPER long R##_none(void) { return LONG_MIN; } \
    HELPER long R##_of(float term, long position) { \
        const int size = as_int(term) & INT_MAX, rank = (as_int(term) < 0) == (1 beats 0) ? -size : size; \
        return (long)((ulong)(uint)(size > 0x7f800000 ? INT_MAX : rank) << 32 | ~(uint)position); \
    } \
    HELPER long R##_merge(long a, long b) { return a > b ? a : b; } \
    HELPER long R##_append(long a, long later) { return R##_merge(a, later); } \
    HELPER long R##_result(long state) { return WIDENED_INT((int)~state); }
#endif

// NVIDIA's approximate reciprocal is within one ulp, and its exact one costs a call.
#if NVIDIA && !DOUBLE
HELPER acc_t share_of(acc_t count) { return native_recip(count > 0 ? count : 1); }
#else
HELPER acc_t share_of(acc_t count) { return 1 / (count > 0 ? count : 1); }
#endif

// A row whose ends are nearly equal may be nearly constant, so its mean is summed about its first term.
#define FIND_CENTRE(name, exists, one, other) CENTRE_BETWEEN(name##_, exists, one, other)
#define CENTRE_BETWEEN(stem, exists, one, other) \
    const acc_t stem##first = (exists) ? one : 0, stem##gap = (exists) ? fabs(stem##first - other) : 0; \
    const acc_t stem##centre = stem##gap * 1024 < fabs(stem##first) ? stem##first : 0

// What the rounding of `mean = centre + excess` leaves.
#define REST_OF(mean, centre, excess) (isfinite(mean) ? centre - mean + excess : 0)

// Squared deviations from the mean, merged by Chan's rule.
typedef struct { acc_t count, mean, squares; } moments_f_t;
enum { moments_f_BLOCKED = 1 };
HELPER moments_f_t moments_f_none(void) { return (moments_f_t){0, 0, 0}; }
HELPER moments_f_t moments_f_merge(moments_f_t a, moments_f_t b) {
    const acc_t count = a.count + b.count, gap = b.mean - a.mean, shift = gap * (b.count * share_of(count));
    return (moments_f_t){count, a.mean + shift, a.squares + b.squares + gap * a.count * shift};
}
HELPER acc_t moments_f_result(moments_f_t state) { return state.squares; }
