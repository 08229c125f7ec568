// Types, and the conversion of elements between their stored and their computed form.
// The table of dtypes adds T_bits, T_unpack(bits) and T_pack(value) for each.

// Mesa's compiler takes a constant zero times NaN to be zero, so it is not told which values are zero.
#ifdef MESA
#define UNSEEN_ZERO ((uint)get_global_offset(0))
#else
#define UNSEEN_ZERO 0
#endif

#if defined(MESA) && DOUBLE
#define REAL(literal) as_double(as_ulong(literal) | UNSEEN_ZERO)
#elif defined(MESA)
#define REAL(literal) as_float(as_uint(literal##f) | UNSEEN_ZERO)
#elif DOUBLE
#define REAL(literal) literal
#else
#define REAL(literal) literal##f
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define HELPER static inline __attribute__((always_inline))
#define ROLLED _Pragma("unroll 1")

// Unrolled loops keep arrays in registers, but a CPU's compiler takes seconds over them, and more still to
// optimise around barriers. EFFORT is 2 for both, 1 for no unrolling, and 0 for neither.
#if EFFORT == 2
#define UNROLL _Pragma("unroll")
#else
#define UNROLL ROLLED
#endif

#if EFFORT == 0 && defined(__clang__)
#define KERNEL(size) kernel __attribute__((reqd_work_group_size(size, 1, 1), optnone))
#else
#define KERNEL(size) kernel __attribute__((reqd_work_group_size(size, 1, 1)))
#endif

// A buffer's TYPE is the token T of its dtype. An argument that a call does not use is null.
#define INPUT(buffer) global const JOIN(buffer##_TYPE, _bits) *RESTRICT buffer
#define OUTPUT(buffer) global JOIN(buffer##_TYPE, _bits) *RESTRICT buffer
#define SCRATCH(buffer) global JOIN(buffer##_TYPE, _bits) *restrict buffer
#define PARTIALS(buffer) global ulong *restrict buffer
#define COPY(buffer, source) global JOIN(source##_TYPE, _bits) *restrict buffer
#define STARTS(buffer) global uint *restrict buffer
#define PACKED(buffer) global acc_t *restrict buffer
#define TAPS(buffer) global const index_t *restrict buffer
#define COUNTERS(buffer) volatile global uint *buffer
#define ENDS(buffer) global long *restrict buffer
#define FAULT(buffer) volatile global int *buffer

#if DOUBLE
// Rounds to odd, so that a second rounding to a narrower type gives what a single one would.
HELPER float narrowed(double value) {
    const float nearest = (float)value;
    const uint bits = as_uint(nearest) - (fabs((double)nearest) > fabs(value));
    return as_float(bits | ((double)nearest != value));
}
#else
#define narrowed(value) (value)
#endif

#if GPU
HELPER float widened_half(ushort bits) { return vload_half(0, (private const half *)&bits); }

#if NVIDIA >= 8
// The conversion of a pair runs at four times the rate of a single one.
#define ROUNDING_TO(name, type) \
    HELPER ushort name(float value) { \
        uint pair; \
        asm("cvt.rn." #type "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(0.0f), "f"(value)); \
        return pair; \
    }
ROUNDING_TO(half_bits, f16)
ROUNDING_TO(bfloat_bits, bf16)
#else
HELPER ushort half_bits(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (private half *)&bits);
    return bits;
}
#endif
#else
// CPU compilers vectorise these, but leave vload_half and vstore_half as calls.

#if defined(__clang__) && defined(__F16C__)
HELPER float widened_half(ushort bits) { return __builtin_load_halff((private const half *)&bits); }
#else
HELPER float widened_half(ushort bits) {
    const uint magnitude = (bits & 0x7fffu) << 13;
    const uint normal = magnitude + (magnitude >= 0x0f800000u ? 0x70000000u : 0x38000000u);
    const uint subnormal = as_uint(as_float(magnitude + 0x38800000u) - 0x1p-14f);
    return as_float((magnitude < 0x00800000u ? subnormal : normal) | (bits & 0x8000u) << 16);
}
#endif

HELPER ushort half_bits(float value) {
    const uint magnitude = as_uint(value) & 0x7fffffffu;
    const uint normal = (magnitude - 0x38000000u + 0xfffu + (magnitude >> 13 & 1)) >> 13;
    const uint subnormal = as_uint(as_float(magnitude) + 0.5f) - 0x3f000000u;
    const uint beyond = magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u;
    const uint finite = magnitude < 0x38800000u ? subnormal : normal;
    return (magnitude >= 0x47800000u ? beyond : finite) | (as_uint(value) >> 16 & 0x8000u);
}
#endif

#if !GPU || NVIDIA < 8
HELPER ushort bfloat_bits(float value) {
    const uint bits = as_uint(value);
    return value != value ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}
#endif

#ifdef E4M3_VALUES  // A table is quicker where elements come one at a time.
constant uint e4m3_values[256] = {E4M3_VALUES};
HELPER float widened_e4m3(uchar bits) { return as_float(e4m3_values[bits]); }
#else
HELPER float widened_e4m3(uchar bits) {
    const uint magnitude = bits & 0x7fu, normal = magnitude == 0x7fu ? 0x7fc00000u : (magnitude << 20) + 0x3c000000u;
    return as_float((magnitude < 8 ? as_uint((int)magnitude * 0x1p-9f) : normal) | (uint)(bits & 0x80u) << 24);
}
#endif

// Rounds to the nearest even float8, with `fraction` bits after the point. Adding `shifter` does that for a subnormal.
HELPER uchar float8_bits(float value, uint fraction, uint bias, float largest) {
    const uint size = as_uint(value) & 0x7fffffffu, magnitude = size < as_uint(largest) ? size : as_uint(largest);
    const uint dropped = 23 - fraction, shifter = (128 - bias + dropped) << 23;
    const uint normal = (magnitude - ((127 - bias) << 23) + (1u << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped;
    const uint subnormal = as_uint(as_float(magnitude) + as_float(shifter)) - shifter;
    const uint finite = magnitude < (128 - bias) << 23 ? subnormal : normal;
    return (size > 0x7f800000u ? 0x7fu : finite) | (as_uint(value) >> 24 & 0x80u);
}

// Mesa's compiler gets a comparison of a constant with `(long)an_int` wrong, so it is shown none.
#ifdef MESA
#define WIDENED_INT(bits) ((long)((uint)(bits) ^ 0x80000000u) - 0x80000000L)
HELPER long saturated_bits(long value, long low, long high) { return min(max(value, low), high); }
#else
#define WIDENED_INT(bits) (long)(bits)
HELPER long saturated_bits(long value, long low, long high) { return value < low ? low : value > high ? high : value; }
#endif

// How the lanes of an access's vector lie in memory. The planner gives each access a MODE.
#define UNUSED 0
#define SCATTERED 1
#define PAIRED 2  // one value for RUN positions, so that a vector meets two at most
#define SAME 3
#define CONTIGUOUS 4
#define ALIGNED 5

// One element, at the `row` and `col` in scope. Offsets wrap around, which is how negative strides work.
#define GET(access) JOIN(access##_TYPE, _unpack)(access##_BUFFER[access##_AT(row, col)])
#define GET_INDEX(access) ((long)access##_AT(row, col))
#define PUT(access, value) \
    do { \
        if (access##_MODE != UNUSED) access##_BUFFER[access##_AT(row, col)] = JOIN(access##_TYPE, _pack)(value); \
    } while (0)

// The first and the last element of the row. Where cols are folded into the rows, those lie in other rows.
#ifndef FIRST_ROW
#define FIRST_ROW(row) row
#define LAST_ROW(row) row
#endif
#define GET_FIRST(access) JOIN(access##_TYPE, _unpack)(access##_BUFFER[access##_AT(FIRST_ROW(row), 0)])
#define GET_LAST(access) JOIN(access##_TYPE, _unpack)(access##_BUFFER[access##_AT(LAST_ROW(row), COLS - 1)])
#define GET_FIRST_INDEX(access) ((long)access##_AT(FIRST_ROW(row), 0))
#define GET_LAST_INDEX(access) ((long)access##_AT(LAST_ROW(row), COLS - 1))

// One element at a computed offset, of a buffer that a statement's function takes.
#define INDEXED(buffer) global const JOIN(buffer##_TYPE, _bits) *buffer
#define READ(buffer, at) JOIN(buffer##_TYPE, _unpack)(buffer[at])
#define INSIDE(index, length) ((ulong)(index) < (ulong)(length))

// A statement notes an index out of range in `faulted`, and its kernel reports that at the end. So no branch comes
// between the loads of a vector's lanes.
#define OUT_OF_RANGE(code) (*faulted = *faulted > (code) ? *faulted : (code), 0)
#define REPORT_FAULT if (*faulted) atomic_max(fault, *faulted)
