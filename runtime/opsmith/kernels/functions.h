// The operators whose meaning in a spec differs from that in C, and groups of axes.
// The table of functions adds those that OpenCL lacks.

HELPER acc_t square_f(acc_t x) { return x * x; }
#define power_f pow

// A division whose divisor many elements share, and with it a reciprocal. The remainder corrects the product, to
// what is nearly always the nearest float. Where that gives NaN or loses the sign of a zero, the product is right.
#if NVIDIA && !DOUBLE
HELPER float divided(float a, float b) {
    const float scale = fabs(b) > 0x1p126f ? 0.25f : fabs(b) < 0x1p-126f ? 0x1p24f : 1.0f;
    const float dividend = a * scale, divisor = b * scale;
    float reciprocal;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(divisor));
    const float rough = dividend * reciprocal, fine = fma(fma(-rough, divisor, dividend), reciprocal, rough);
    return ((fine < rough) | (fine > rough)) ? fine : rough;
}
#else
#define divided(a, b) ((a) / (b))
#endif

HELPER long truncate_f(acc_t x) {
    return x != x ? 0 : x >= REAL(0x1p63) ? LONG_MAX : x <= REAL(-0x1p63) ? LONG_MIN : (long)x;
}

// For values that fit in 32 bits, and for results that go on to saturate in fewer.
HELPER acc_t float_of_int32(long x) { return (acc_t)(int)x; }
HELPER long truncate_to_int32(acc_t x) {
    const acc_t limit = REAL(0x1p30), number = x == x ? x : 0, below = number < limit ? number : limit;
    return (int)(below > -limit ? below : -limit);
}

HELPER acc_t modulo_f(acc_t a, acc_t b) {
    const acc_t rest = fmod(a, b);
    return rest == 0 ? copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

// Built on the exact remainder: floor(a / b) would be off by one where the division rounds up.
HELPER acc_t quotient_f(acc_t a, acc_t b) {
    if (b == 0) return a / b;
    const acc_t rest = fmod(a, b);
    const acc_t whole = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return whole == 0 ? copysign(whole, a / b) : whole;
}

HELPER long square_i(long x) { return x * x; }

// A division by zero gives zero, and one by -1 must not trap.
HELPER long quotient_i(long a, long b) {
    if (b == 0 || b == -1) return (ulong)a * (ulong)b;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

HELPER long modulo_i(long a, long b) { return b == 0 ? 0 : (ulong)a - (ulong)quotient_i(a, b) * (ulong)b; }

// The same for positions, which take as many bits as offsets do.
HELPER long quotient_s(short_t a, short_t b) { return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0)); }
HELPER long modulo_s(short_t a, short_t b) {
    return b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}
#define SHORT_INSIDE(index, length) ((index_t)(index) < (index_t)(length))

HELPER long power_i(long base, long exponent) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    ulong result = 1;
    for (ulong factor = base; exponent; exponent >>= 1, factor *= factor) result *= exponent & 1 ? factor : 1;
    return result;
}

// OpenCL takes a shift modulo 64, where a spec shifts every bit out.
HELPER long raised_i(long x, long places) { return (ulong)places < 64 ? (long)((ulong)x << places) : 0; }
HELPER long lowered_i(long x, long places) { return x >> ((ulong)places < 64 ? places : 63); }

// Four neighbouring positions take their words from one block, so a work-item keeps its last. No counter is LONG_MIN.
typedef struct { long seed, counter; uint a, b, c, d; } draw_t;
#define KEEP_LAST_DRAW draw_t last_draw[1] = {{0, LONG_MIN, 0, 0, 0, 0}}

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw.
HELPER draw_t philox(long seed, long counter) {
    draw_t block = {seed, counter, (uint)counter, (uint)(counter >> 32), 0, 0};
    uint key_low = (uint)seed, key_high = (uint)(seed >> 32);
    _Pragma("unroll") for (int turn = 0; turn < 10; turn++) {
        const ulong first = (ulong)block.a * 0xd2511f53u, second = (ulong)block.c * 0xcd9e8d57u;
        block.a = (uint)(second >> 32) ^ block.b ^ key_low;
        block.b = (uint)second;
        block.c = (uint)(first >> 32) ^ block.d ^ key_high;
        block.d = (uint)first;
        key_low += 0x9e3779b9u;
        key_high += 0xbb67ae85u;
    }
    return block;
}

HELPER acc_t drawn_i(draw_t *last, long seed, long position) {
    if (last->counter != position >> 2 || last->seed != seed) *last = philox(seed, position >> 2);
    const uint a = last->a, b = last->b, c = last->c, d = last->d;
    const uint word = position & 2 ? (position & 1 ? d : c) : (position & 1 ? b : a);
    return (acc_t)(int)(word >> 8) * REAL(0x1p-24);
}

// A group's value is an array with one entry for each axis. C has no empty arrays, hence the spare entry.
#define FOR_AXES(axis, rank) UNROLL for (int axis = 0; axis < rank; axis++)
#define FOR_AXES_INNERMOST_FIRST(rank) UNROLL for (int axis = rank - 1; axis >= 0; axis--)

#define UNFLATTEN(axes, position, rank, lengths) \
    long axes[rank + 1]; \
    do { \
        index_t rest = position; \
        FOR_AXES_INNERMOST_FIRST(rank) { \
            axes[axis] = axis ? rest % (index_t)lengths(axis) : rest; \
            rest /= (index_t)lengths(axis); \
        } \
    } while (0)

// A vector starts at a multiple of an index's ALIGNMENT within its last axis. With an index written as that of the
// FIRST_LANE plus a LANE_SHIFT, the compiler sees what the lanes share.
// It sees that best from the `lane` itself, which a schedule may use if it calls each statement only for a vector.
#ifdef ONLY_VECTORS
#define FIRST_LANE(position) (position - lane % position##ALIGNMENT)
#define LANE_SHIFT(position) (long)(lane % position##ALIGNMENT)
#else
#define FIRST_LANE(position) (long)((index_t)position / position##ALIGNMENT * position##ALIGNMENT)
#define LANE_SHIFT(position) (long)((index_t)position % position##ALIGNMENT)
#endif
#define LANES_MULTIPLE(position) position##ALIGNMENT
#define LANE_SHIFT_ON(position, axis, rank) (axis == rank - 1 ? LANE_SHIFT(position) : 0)
#define LANES_MULTIPLE_ON(position, axis, rank) (axis == rank - 1 ? position##ALIGNMENT : 1)
#define FLOORED(position, bound) ((bound) % position##ALIGNMENT ? position : FIRST_LANE(position))

#define UNFLATTEN_LANE(axes, position, rank, lengths) \
    UNFLATTEN(axes##first, FIRST_LANE(position), rank, lengths); \
    if (rank) axes##first[rank ? rank - 1 : 0] = \
        (index_t)axes##first[rank ? rank - 1 : 0] / position##ALIGNMENT * position##ALIGNMENT; \
    long axes[rank + 1]; \
    FOR_AXES(axis, rank) axes[axis] = axes##first[axis] + LANE_SHIFT_ON(position, axis, rank)
