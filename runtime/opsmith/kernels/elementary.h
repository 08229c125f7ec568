// Elementary functions of float32 for CPUs, whose drivers call their own for one lane at a time.
//
// These have no branch, table or call, so a compiler makes vector instructions of them. Each polynomial is a minimax
// fit or a Taylor series. docs/radii.md has their errors, which are within those that OpenCL allows.

// erf(x) / x is their quotient, for the square of an x of up to 3.92.
#define ERF_ABOVE(s) \
    (((((2.0538823e-6f * s + 2.843392e-4f) * s + 0.003742844f) * s + 0.052679326f) * s + 0.18987966f) * s + 1.1283792f)
#define ERF_BELOW(s) \
    (((((3.8102262e-5f * s + 0.0011569328f) * s + 0.014924017f) * s + 0.11389144f) * s + 0.5016094f) * s + 1)

// That also takes fewer instructions than NVIDIA's own, which has two polynomials and an exponential.
#if NVIDIA && GPU && !DOUBLE
HELPER float quick_erf(float x) {
    const float a = fabs(x), s = a * a;
    float reciprocal = ERF_BELOW(s);
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(reciprocal));
    const float y = a * (ERF_ABOVE(s) * reciprocal);
    return copysign(((a > 3.92f) | (y > 1)) ? 1 : y, x);
}
#undef erf
#define erf quick_erf
#endif

#if !GPU && !DOUBLE && !defined(MESA)
HELPER float cpu_fabs(float x) { return as_float(as_uint(x) & 0x7fffffffu); }
HELPER float with_sign_of(float x, float magnitude) { return as_float(as_uint(magnitude) | (as_uint(x) & 0x80000000u)); }
HELPER float two_to_the(int n) { return as_float((uint)(n + 127) << 23); }

// A sum with ROUNDING_SHIFT has no bits for a fraction, and holds the integer in its low ones.
#define ROUNDING_SHIFT 0x1.8p23f
HELPER int shifted_integer(float shifted) { return (int)(as_uint(shifted) - 0x4b400000u); }

// Of a number within log(2) / 2 of zero.
HELPER float small_expm1(float r) {
    const float tail = (((0.0013882514f * r + 0.008366558f) * r + 0.0416672f) * r + 0.16666543f) * r + 0.49999997f;
    return r + r * r * tail;
}

// The first constant is short, so its product is exact.
HELPER float less_log2_times(float x, float n) { return x - n * 0.693359375f + n * 2.12194440e-4f; }

// In two steps, since neither the largest power nor the least is a normal number.
HELPER float times_two_to_the(float x, int n) { return x * two_to_the(n >> 1) * two_to_the(n - (n >> 1)); }

// Where the result is zero it is not computed: an underflow takes some CPUs a hundred cycles.
HELPER float cpu_exp(float x) {
    const float within = x < -104 ? 0 : x > 89 ? 89 : x, shifted = within * 1.442695f + ROUNDING_SHIFT;
    const float y = 1 + small_expm1(less_log2_times(within, shifted - ROUNDING_SHIFT));
    return x < -104 ? 0 : times_two_to_the(y, shifted_integer(shifted));
}

HELPER float cpu_exp2(float x) {
    const float within = x < -151 ? 0 : x > 129 ? 129 : x, shifted = within + ROUNDING_SHIFT;
    const float y = 1 + small_expm1((within - (shifted - ROUNDING_SHIFT)) * 0.6931472f);
    return x < -151 ? 0 : times_two_to_the(y, shifted_integer(shifted));
}

HELPER float cpu_expm1(float x) {
    const float within = x < -20 ? -20 : x > 89 ? 89 : x, shifted = within * 1.442695f + ROUNDING_SHIFT;
    const float small = small_expm1(less_log2_times(within, shifted - ROUNDING_SHIFT));
    const float half_power = two_to_the(shifted_integer(shifted) - 1);
    return cpu_fabs(x) < 0x1p-24f ? x : 2 * (half_power * small + (half_power - 0.5f));
}

HELPER float cpu_tanh(float x) {
    const float magnitude = cpu_fabs(x), grown = cpu_expm1(magnitude > 10 ? 20 : 2 * magnitude);
    return with_sign_of(x, grown / (grown + 2));
}

// A positive x is 2 ** n * (1 + f), with 1 + f within a factor of sqrt(2) of 1.
#define TAKE_APART(x, n, f) \
    const uint bits = as_uint(x < 0x1p-126f ? x * 0x1p23f : x) - 0x3f3504f3u; \
    const float n = (float)(((int)bits >> 23) - (x < 0x1p-126f ? 23 : 0)); \
    const float f = as_float((bits & 0x007fffffu) + 0x3f3504f3u) - 1
#define HAS_FINITE_LOG(x) ((x > 0) & (x <= 0x1.fffffep127f))
HELPER float special_log(float x) { return as_float(x == 0 ? 0xff800000u : x > 0 ? 0x7f800000u : 0x7fc00000u); }

// The logarithm of x, plus a small correction.
HELPER float corrected_log(float x, float correction) {
    TAKE_APART(x, n, f);
    const float square = f * f;
    const float high = ((-0.07634493f * f + 0.12761575f) * f - 0.13160183f) * f + 0.14201759f;
    const float tail = (((high * f - 0.16623357f) * f + 0.20001227f) * f - 0.2500082f) * f + 0.3333333f;
    const float y = f + (square * (f * tail - 0.5f) + (correction - n * 2.12194440e-4f)) + n * 0.693359375f;
    return HAS_FINITE_LOG(x) ? y : special_log(x);
}

HELPER float cpu_log(float x) { return corrected_log(x, 0); }

HELPER float cpu_log1p(float x) {
    const float sum = 1 + x;
    return sum == 1 ? x : corrected_log(sum, (x - (sum - 1)) / sum);
}

HELPER float cpu_erf(float x) {
    const float a = cpu_fabs(x), s = a * a, y = a * ERF_ABOVE(s) / ERF_BELOW(s);
    return with_sign_of(x, ((a > 3.92f) | (y > 1)) ? 1 : y);
}

HELPER bool cpu_isnan(float x) { return x != x; }
HELPER bool cpu_isinf(float x) { return cpu_fabs(x) > 0x1.fffffep127f; }
HELPER bool cpu_isfinite(float x) { return cpu_fabs(x) <= 0x1.fffffep127f; }

#undef isnan
#undef isinf
#undef isfinite
#define isnan cpu_isnan
#define isinf cpu_isinf
#define isfinite cpu_isfinite
#undef fabs
#undef exp
#undef exp2
#undef expm1
#undef tanh
#undef log
#undef log1p
#undef erf
#define fabs cpu_fabs
#define exp cpu_exp
#define exp2 cpu_exp2
#define expm1 cpu_expm1
#define tanh cpu_tanh
#define log cpu_log
#define log1p cpu_log1p
#define erf cpu_erf

// Each is one instruction, where the driver's is a call.
#if defined(__clang__) && (defined(__SSE4_1__) || defined(INTEL_CPU))
#undef sqrt
#undef floor
#undef ceil
#define sqrt __builtin_sqrtf
#define floor __builtin_floorf
#define ceil __builtin_ceilf
#endif
#endif
