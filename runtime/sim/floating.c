/* Floating point in every format and rounding.
 *
 * Each format widens exactly to double. The operation is done there and rounded again to the
 * format. Rounding twice in one direction is harmless. To nearest it is harmless for + - * / and
 * the square root, since a double has over twice the digits; `fma` rounds to odd first.
 */
#include <fenv.h>
#include <math.h>
#include <string.h>

#include "launch.h"

static const struct format {
    int exponent_bits, fraction_bits;
    int padding; /* unused low bits */
} formats[] = {
    [TYPE_F16] = {5, 10, 0}, [TYPE_BF16] = {8, 7, 0},  [TYPE_TF32] = {8, 10, 13},
    [TYPE_F32] = {8, 23, 0}, [TYPE_F64] = {11, 52, 0},
};

static const int host_roundings[] = {[ROUND_RN] = FE_TONEAREST,
                                     [ROUND_RZ] = FE_TOWARDZERO,
                                     [ROUND_RM] = FE_DOWNWARD,
                                     [ROUND_RP] = FE_UPWARD};

static const word QUIET_BIT = (word)1 << 51, DEFAULT_NAN = 0xfff8000000000000;

static unsigned mode_source(word mode)
{
    return mode >> SHIFT_SOURCE & 0xf;
}
static unsigned mode_rounding(word mode)
{
    return mode >> SHIFT_ROUNDING & 0xf;
}

static inline word bits_of(double value)
{
    word bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_of(word bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static word sign_bit(unsigned type)
{
    const struct format *format = &formats[type];
    return (word)1 << (format->exponent_bits + format->fraction_bits + format->padding);
}

static word flush(unsigned type, word bits)
{
    word magnitude = bits & (sign_bit(type) - 1);
    return magnitude >> formats[type].fraction_bits ? bits : bits - magnitude;
}

double widen(unsigned type, word bits, bool flushing)
{
    if (flushing)
        bits = flush(type, bits);
    if (type == TYPE_F64)
        return double_of(bits);
    if (type != TYPE_F16)
        return float_of(type == TYPE_BF16 ? bits << 16 : bits);
    uint32_t sign = (bits & 0x8000) << 16, magnitude = (bits & 0x7fff) << 13;
    if ((bits & 0x7c00) == 0x7c00)
        return float_of(sign | 0x7f800000 | magnitude);
    return float_of(sign | magnitude) * 0x1p112;
}

static bool rounds_away(unsigned rounding, bool negative, word kept, word rest, word half)
{
    switch (rounding) {
    case ROUND_RN: return rest > half || (rest == half && kept & 1);
    case ROUND_RNA: return rest >= half;
    case ROUND_RM: return rest && negative;
    case ROUND_RP: return rest && !negative;
    default: return false;
    }
}

/* Rounds to a format narrower than double. Every NaN becomes the one that a GPU makes. */
static word narrow(unsigned type, double value, unsigned rounding, bool keep_finite)
{
    const struct format *format = &formats[type];
    if (isnan(value))
        return (sign_bit(type) - 1) >> format->padding << format->padding;
    word bits = bits_of(value), negative = bits >> 63;
    word infinity = (((word)1 << format->exponent_bits) - 1) << format->fraction_bits;
    int biased = bits >> 52 & 0x7ff;
    int exponent = biased - 1023 + (1 << (format->exponent_bits - 1)) - 1;
    word significand = (bits & (((word)1 << 52) - 1)) | (word)(biased != 0) << 52;
    int dropped = 52 - format->fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 62)
        dropped = 62;
    word kept = significand >> dropped, rest = significand - (kept << dropped);
    word magnitude = ((word)(exponent < 1 ? 0 : exponent - 1) << format->fraction_bits) + kept +
                     rounds_away(rounding, negative, kept, rest, (word)1 << (dropped - 1));
    if (magnitude >= infinity) {
        bool overflows = isinf(value) || rounds_away(rounding, negative, 1, 1, 1);
        magnitude = overflows && !keep_finite ? infinity : infinity - 1;
    }
    return (negative ? sign_bit(type) : 0) | magnitude << format->padding;
}

static word finish(word mode, double value, bool flushing)
{
    unsigned type = mode_type(mode);
    if (mode & MODE_SAT)
        value = value > 0 ? fmin(value, 1) : 0;
    if (mode & MODE_RELU && value <= 0)
        value = 0;
    if (type == TYPE_F64)
        return bits_of(value);
    /* What would be subnormal with all its digits is flushed, though it may round up to normal. */
    if (flushing) {
        word doubled = narrow(type, 2 * value, mode_rounding(mode), false);
        if ((doubled & ~sign_bit(type)) >> formats[type].fraction_bits < 2)
            return doubled & sign_bit(type);
    }
    return narrow(type, value, mode_rounding(mode), mode & MODE_SATFINITE);
}

/* a * b is exact here, and the sum's error is found as Knuth's TwoSum does. */
static double fma_to_odd(double a, double b, double c)
{
    double product = a * b, sum = product + c, from_c = sum - product;
    double error = (product - (sum - from_c)) + (c - from_c);
    if (!isfinite(sum) || error == 0 || bits_of(sum) & 1)
        return sum;
    return nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

static double extreme(word mode, double a, double b, bool greatest)
{
    bool flip = mode & MODE_XORSIGN && !signbit(a) != !signbit(b);
    if (mode & MODE_XORSIGN) {
        a = fabs(a);
        b = fabs(b);
    }
    double result;
    if (isnan(a) || isnan(b))
        result = mode & MODE_NAN || (isnan(a) && isnan(b)) ? NAN : isnan(a) ? b : a;
    else
        result = (a == b ? signbit(a) != 0 : a < b) != greatest ? a : b;
    return flip ? -result : result;
}

static double operate(word mode, double a, double b, double c)
{
    bool exact_fma = mode_type(mode) == TYPE_F64 || mode_rounding(mode) != ROUND_RN;
    switch (mode_operation(mode)) {
    case FLOAT_ADD: return a + b;
    case FLOAT_SUB: return a - b;
    case FLOAT_MUL: return a * b;
    case FLOAT_FMA: return exact_fma ? fma(a, b, c) : fma_to_odd(a, b, c);
    case FLOAT_DIV: return mode & MODE_APPROX && fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b;
    case FLOAT_RCP: return 1 / a;
    case FLOAT_SQRT: return sqrt(a);
    case FLOAT_RSQRT: return 1 / sqrt(a);
    case FLOAT_MIN: return extreme(mode, a, b, false);
    case FLOAT_MAX: return extreme(mode, a, b, true);
    case FLOAT_NEG: return -a;
    case FLOAT_ABS: return fabs(a);
    case FLOAT_SIN: return sin(a);
    case FLOAT_COS: return cos(a);
    case FLOAT_LG2: return log2(a);
    case FLOAT_EX2: return exp2(a);
    default: return tanh(a);
    }
}

/* `rcp` and `rsqrt` with `.approx.ftz.f64` work on the upper half of a double alone. */
static word approximate_double(word mode, word a)
{
    const word upper = 0xffffffff00000000;
    double result = operate(mode, widen(TYPE_F64, a & upper, true), 0, 0);
    return isnan(result) ? 0x7fffffff00000000 : flush(TYPE_F64, bits_of(result)) & upper;
}

/* Doubles, unlike the other formats, pass on a NaN operand; where there are several, in this order.
 */
static word choose_nan(word mode, word a, word b, word c)
{
    const word in_order[] = {mode_operation(mode) == FLOAT_DIV ? a : b, c, a, b};
    for (size_t i = 0; i < COUNT_OF(in_order); i++)
        if (isnan(double_of(in_order[i])))
            return in_order[i] | QUIET_BIT;
    return DEFAULT_NAN;
}

word sim_arithmetic(word mode, word a, word b, word c)
{
    unsigned type = mode_type(mode), rounding = mode_rounding(mode);
    bool flushing = mode & MODE_FTZ;
    if (type == TYPE_F64 && flushing)
        return approximate_double(mode, a);
    /* Volatile keeps the operation between the two changes of rounding. */
    volatile double x = widen(type, a, flushing), y = widen(type, b, flushing),
                    z = widen(type, c, flushing), result;
    if (rounding != ROUND_RN)
        fesetround(host_roundings[rounding]);
    result = operate(mode, x, y, z);
    if (rounding != ROUND_RN)
        fesetround(FE_TONEAREST);
    if (type == TYPE_F64 && isnan(result))
        return choose_nan(mode, a, b, c);
    return finish(mode, result, flushing);
}

word sim_fma_f32(word a, word b, word c)
{
    float result = fmaf(float_of(a), float_of(b), float_of(c));
    uint32_t bits;
    memcpy(&bits, &result, sizeof bits);
    return isnan(result) ? 0x7fffffff : bits;
}

word sim_fma_f64(word a, word b, word c)
{
    double result = fma(double_of(a), double_of(b), double_of(c));
    return isnan(result) ? choose_nan(FLOAT_FMA, a, b, c) : bits_of(result);
}

word sim_widen(word mode, word a)
{
    return bits_of(widen(mode_type(mode), a, mode & MODE_FTZ));
}

static double to_integral(double value, unsigned rounding)
{
    static double (*const functions[])(double) = {
        [ROUND_RN] = nearbyint, [ROUND_RZ] = trunc, [ROUND_RM] = floor, [ROUND_RP] = ceil};
    return functions[rounding](value);
}

static word to_integer(word mode, double value)
{
    unsigned type = mode_type(mode), width = 8 << type % 4;
    word top = (word)1 << (width - 1);
    if (isnan(value))
        return mode_source(mode) == TYPE_F64 || width == 64 ? top : 0;
    if (type >= TYPE_S8)
        return value >= top ? top - 1 : value <= -(double)top ? -top : (word)(int64_t)value;
    return value >= 2.0 * top ? 2 * top - 1 : value <= 0 ? 0 : (word)value;
}

/* Rounded as asked if a double is wanted; otherwise to odd, for a second rounding. */
static double from_integer(word mode, word a)
{
    bool negative = mode_source(mode) >= TYPE_S8 && (int64_t)a < 0;
    word magnitude = negative ? -a : a;
    int dropped = magnitude >> 53 ? 11 - __builtin_clzll(magnitude) : 0;
    word kept = magnitude >> dropped, rest = magnitude - (kept << dropped);
    if (rest && mode_type(mode) == TYPE_F64)
        kept += rounds_away(mode_rounding(mode), negative, kept, rest, (word)1 << (dropped - 1));
    else if (rest)
        kept |= 1;
    double value = (double)(int64_t)kept * (1 << dropped);
    return negative ? -value : value;
}

/* PTX leaves these open; they are what a GPU gives. */
static word convert_nan(word mode, word a, double value)
{
    unsigned type = mode_type(mode), source = mode_source(mode);
    word bits = bits_of(value) | QUIET_BIT;
    if (type == source && !(mode & (MODE_INTEGRAL | MODE_FTZ)))
        return a;
    if (type == TYPE_F32 && source == TYPE_BF16)
        return a << 16;
    if (mode_rounding(mode) == ROUND_RNA)
        return (a & ~0x1fff) - (mode & MODE_SATFINITE ? 0x2000 : 0);
    if (type == TYPE_F64)
        return mode & MODE_FTZ ? 0x7fffffffe0000000 : bits;
    if (source != TYPE_F64)
        return narrow(type, value, ROUND_RN, false);
    word payload = bits >> (52 - formats[type].fraction_bits) & (sign_bit(type) - 1);
    return (bits >> 63 ? sign_bit(type) : 0) | payload;
}

word sim_convert(word mode, word a)
{
    unsigned type = mode_type(mode), source = mode_source(mode);
    bool flushing = mode & MODE_FTZ;
    if (source < TYPE_F16)
        return finish(mode, from_integer(mode, a), false);
    double value = widen(source, a, flushing && source == TYPE_F32 && type != TYPE_F16);
    if (mode & MODE_INTEGRAL)
        value = to_integral(value, mode_rounding(mode));
    if (type < TYPE_F16)
        return to_integer(mode, value);
    if (isnan(value) && !(mode & MODE_SAT))
        return convert_nan(mode, a, value);
    return finish(mode, value, flushing && type == TYPE_F32);
}
