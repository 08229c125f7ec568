// As `elementary.h`, for the functions that need some steps in float64.

#if !GPU && !DOUBLE && !defined(MESA) && defined(cl_khr_fp64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

HELPER double wide_log2(float x) {
    TAKE_APART(x, n, f);
    const double r = f / (f + 2.0), s = r * r;
    const double tail = (((((s * (1.0 / 13) + 1.0 / 11) * s + 1.0 / 9) * s + 1.0 / 7) * s + 1.0 / 5) * s + 1.0 / 3) * s;
    return HAS_FINITE_LOG(x) ? n + 2.8853900817779268 * (r + r * tail) : special_log(x);
}

HELPER float narrow_exp2(double x) {
    const float rough = (float)x, shifted = (rough < -151 ? 0 : rough > 129 ? 129 : rough) + ROUNDING_SHIFT;
    const double r = (x - (shifted - ROUNDING_SHIFT)) * 0.6931471805599453;
    const double high = (((r * (1.0 / 40320) + 1.0 / 5040) * r + 1.0 / 720) * r + 1.0 / 120) * r + 1.0 / 24;
    const float y = (float)((((high * r + 1.0 / 6) * r + 0.5) * r + 1) * r + 1);
    return rough < -151 ? 0 : times_two_to_the(rough > 129 ? 1 : y, shifted_integer(shifted));
}

HELPER float cpu_log2(float x) { return (float)wide_log2(x); }
HELPER float cpu_log10(float x) { return (float)(wide_log2(x) * 0.30102999566398120); }

HELPER bool is_whole(float magnitude) { return (magnitude >= 0x1p23f) | (magnitude + 0x1p23f - 0x1p23f == magnitude); }

HELPER float cpu_pow(float x, float y) {
    const float base = cpu_fabs(x), exponent = cpu_fabs(y), general = narrow_exp2(y * wide_log2(base));
    const bool is_one = (y == 0) | (x == 1) | ((base == 1) & (y == y)), whole = is_whole(exponent);
    const float magnitude = is_one ? 1 : general;
    const float power = (whole & (exponent >= 1) & !is_whole(exponent * 0.5f)) ? with_sign_of(x, magnitude) : magnitude;
    return (HAS_FINITE_LOG(-x) & !whole) ? as_float(0x7fc00000u) : power;
}

// With t = 2 / (2 + x), the logarithm of erfc(x) / t is -x * x plus a polynomial.
HELPER float cpu_erfc(float x) {
    const float a = cpu_fabs(x) > 11 ? 11 : cpu_fabs(x), t = 2 / (2 + a), v = a / (2 + a);
    const float high = (((-0.13988774f * v + 0.603932f) * v - 0.89562213f) * v + 0.48347834f) * v - 0.15361395f;
    const float rest = ((((high * v + 0.24038209f) * v + 0.15553363f) * v - 0.3028779f) * v - 1.2567658f) * v;
    const float y = t * narrow_exp2((rest - (double)a * a) * 1.4426950408889634);
    return x < 0 ? 2 - y : y;
}

// What a positive number lies from the nearest integer.
HELPER double fraction_of(double x) { return x < 0x1p52 ? x - (x + 0x1p52 - 0x1p52) : 0; }

// The sine and cosine of what a magnitude lies from a whole number of right angles. 1 / (2 pi) comes in parts of 29
// bits, whose products with a float are exact, and so the angle is right at any size.
typedef struct { float sine, cosine; int right_angles; } angle_t;
HELPER angle_t reduced_angle(float x) {
    const double a = fraction_of(x * 0x145f306dp-31), b = fraction_of(x * 0x19391054p-60);
    const double c = fraction_of(x * 0x14fe13abp-89), d = fraction_of(x * 0x1d1f534dp-118);
    const double e = fraction_of(x * 0x1b81b6c5p-147), f = x * 0x5664f10p-176, g = x * 0x1c820ff2p-205;
    const float shifted = (float)(a + b + c + d + e) * 4 + ROUNDING_SHIFT;
    const double turns = a - (shifted - ROUNDING_SHIFT) * 0.25f + b + c + d + e + f + g;
    const float r = (float)(turns * 6.283185307179586) + (x - x), s = r * r;
    const float sine = r + r * s * (((s * (1.0f / 362880) - 1.0f / 5040) * s + 1.0f / 120) * s - 1.0f / 6);
    const float cosine = 1 + s * ((((1.0f / 40320 - s * (1.0f / 3628800)) * s - 1.0f / 720) * s + 1.0f / 24) * s - 0.5f);
    return (angle_t){sine, cosine, shifted_integer(shifted)};
}

HELPER float negated_if(bool negate, float x) { return as_float(as_uint(x) ^ (negate ? 0x80000000u : 0)); }

HELPER float cpu_sin(float x) {
    const angle_t angle = reduced_angle(cpu_fabs(x));
    return negated_if(((angle.right_angles & 2) != 0) != (as_int(x) < 0), angle.right_angles & 1 ? angle.cosine : angle.sine);
}

HELPER float cpu_cos(float x) {
    const angle_t angle = reduced_angle(cpu_fabs(x));
    return negated_if((angle.right_angles + 1 & 2) != 0, angle.right_angles & 1 ? angle.sine : angle.cosine);
}

HELPER float cpu_tan(float x) {
    const angle_t angle = reduced_angle(cpu_fabs(x));
    const bool odd = angle.right_angles & 1;
    return negated_if(odd != (as_int(x) < 0), (odd ? angle.cosine : angle.sine) / (odd ? angle.sine : angle.cosine));
}

#undef log2
#undef log10
#undef pow
#undef erfc
#undef sin
#undef cos
#undef tan
#define log2 cpu_log2
#define log10 cpu_log10
#define pow cpu_pow
#define erfc cpu_erfc
#define sin cpu_sin
#define cos cpu_cos
#define tan cpu_tan
#endif
