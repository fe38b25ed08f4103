/* <complex.h>, and complex multiplication and division. The float functions compute in double. */

typedef double _Complex complex_double;
typedef float _Complex complex_float;

#define RE(z) (__real__(z))
#define IM(z) (__imag__(z))
#define COMPLEX(re, im) __builtin_complex((double)(re), (double)(im))
#define INFINITE(z) (__builtin_isinf(RE(z)) || __builtin_isinf(IM(z)))
#define BOTH_NAN(z) (__builtin_isnan(RE(z)) && __builtin_isnan(IM(z)))

/* The direction of an infinite value, as parts of 0 or 1; a finite one with its NaNs zeroed. */
static complex_double direction(complex_double z)
{
    if (INFINITE(z))
        return COMPLEX(copysign(__builtin_isinf(RE(z)), RE(z)),
                       copysign(__builtin_isinf(IM(z)), IM(z)));
    return COMPLEX(__builtin_isnan(RE(z)) ? 0 : RE(z), __builtin_isnan(IM(z)) ? 0 : IM(z));
}

#define PRODUCT(a, b) \
    __builtin_complex(RE(a) * RE(b) - IM(a) * IM(b), RE(a) * IM(b) + IM(a) * RE(b))

/* C wants an infinite factor to give an infinite product, even beside a NaN part. */
__attribute__((noinline))
static complex_double recovered_product(complex_double a, complex_double b)
{
    if (!INFINITE(a) && !INFINITE(b))
        return PRODUCT(a, b);
    a = direction(a), b = direction(b);
    return __builtin_inf() * PRODUCT(a, b);
}

#ifdef FAST_MATH
#define NEEDS_RECOVERY(z) 0
#else
#define NEEDS_RECOVERY(z) BOTH_NAN(z)
#endif

INLINE complex_double __omp2ptx_complex_multiply(complex_double a, complex_double b)
{
    complex_double product = PRODUCT(a, b);
    return NEEDS_RECOVERY(product) ? recovered_product(a, b) : product;
}

INLINE complex_float __omp2ptx_complex_multiplyf(complex_float a, complex_float b)
{
    complex_float product = PRODUCT(a, b);
    return NEEDS_RECOVERY(product) ? (complex_float)recovered_product(a, b) : product;
}

static double largest_part(complex_double z) { return fmax(fabs(RE(z)), fabs(IM(z))); }

/* Smith's method, which divides by the divisor's larger part first so that nothing overflows. */
complex_double __omp2ptx_complex_divide(complex_double a, complex_double b)
{
    complex_double quotient;
    if (fmax(largest_part(a), largest_part(b)) > 0x1p1022)
        a /= 2, b /= 2;
    else if (fmax(largest_part(a), largest_part(b)) < 0x1p-900)
        a *= 0x1p100, b *= 0x1p100;
    if (fabs(RE(b)) >= fabs(IM(b))) {
        double ratio = IM(b) / RE(b), scale = RE(b) + IM(b) * ratio;
        quotient = COMPLEX(RE(a) + IM(a) * ratio, IM(a) - RE(a) * ratio) / scale;
    } else {
        double ratio = RE(b) / IM(b), scale = RE(b) * ratio + IM(b);
        quotient = COMPLEX(RE(a) * ratio + IM(a), IM(a) * ratio - RE(a)) / scale;
    }
    if (!NEEDS_RECOVERY(quotient) || BOTH_NAN(a) || BOTH_NAN(b))
        return quotient;
    if (b == 0)
        return copysign(__builtin_inf(), RE(b)) * a;
    if (INFINITE(a) == INFINITE(b))
        return quotient;
    double size = INFINITE(a) ? __builtin_inf() : 0;
    a = direction(a), b = ~direction(b);
    return size * PRODUCT(a, b);
}

complex_float __omp2ptx_complex_dividef(complex_float a, complex_float b)
{
    return __omp2ptx_complex_divide(a, b);
}

#define PARTS(T, f)                                                       \
    T creal##f(T _Complex z) { return RE(z); }                            \
    T cimag##f(T _Complex z) { return IM(z); }                            \
    T _Complex conj##f(T _Complex z) { return ~z; }                       \
    T cabs##f(T _Complex z) { return hypot##f(RE(z), IM(z)); }            \
    T carg##f(T _Complex z) { return atan2##f(IM(z), RE(z)); }            \
    T _Complex cproj##f(T _Complex z)                                     \
    {                                                                     \
        return INFINITE(z) ? COMPLEX(__builtin_inf(), copysign(0, IM(z))) : z; \
    }
PARTS(double, )
PARTS(float, f)

static complex_double times_i(complex_double z) { return COMPLEX(-IM(z), RE(z)); }
static complex_double over_i(complex_double z) { return COMPLEX(IM(z), -RE(z)); }

#define LOG_2 0.69314718055994530942
#define HALF_PI 1.57079632679489661923
#define NOT_A_NUMBER __builtin_nan("")
#define EXP_OVERFLOWS 709 /* from about here on */
#define HUGE_PART 0x1p500 /* beside it, 1 is nothing, and its square is near overflow */

/* factor * exp(x) * z, which may be finite although exp(x) is not. */
static complex_double times_exp(double factor, double x, complex_double z)
{
    if (x <= EXP_OVERFLOWS)
        return factor * exp(x) * z;
    double root = exp(x / 4);
    return z * root * factor * root * root * root;
}

static complex_double unit(double angle)
{
    double sine, cosine;
    sincos(angle, &sine, &cosine);
    return COMPLEX(cosine, sine);
}

complex_double cexp(complex_double z)
{
    double x = RE(z), y = IM(z);
    if (y == 0)
        return COMPLEX(exp(x), y);
    if (__builtin_isinf(x) && !__builtin_isfinite(y))
        return x < 0 ? 0 : COMPLEX(x, NOT_A_NUMBER);
    return times_exp(1, x, unit(y));
}

static double log_of_size(complex_double z)
{
    double large = largest_part(z), small = fmin(fabs(RE(z)), fabs(IM(z)));
    if (large > 0.7 && large < 1.5 && !__builtin_isunordered(RE(z), IM(z)))
        return log1p((large - 1) * (large + 1) + small * small) / 2;
    int shift = large > HUGE_PART ? -100 : large < 1 / HUGE_PART ? 100 : 0;
    return log(cabs(z * ldexp(1, shift))) - shift * LOG_2;
}

complex_double clog(complex_double z) { return COMPLEX(log_of_size(z), carg(z)); }

complex_double csqrt(complex_double z)
{
    double x = RE(z), y = IM(z), large = largest_part(z);
    if (z == 0 || __builtin_isinf(y))
        return COMPLEX(fabs(y), y);
    double scale = large > HUGE_PART ? 0.5 : large < 1 / HUGE_PART ? 0x1p50 : 1;
    z *= scale * scale;
    double root = sqrt((fabs(RE(z)) + cabs(z)) / 2) / scale, other = fabs(y) / (2 * root);
    return x >= 0 ? COMPLEX(root, copysign(other, y)) : COMPLEX(other, copysign(root, y));
}

complex_double cpow(complex_double z, complex_double w)
{
    return w == 0 ? 1 : z == 0 && RE(w) > 0 ? 0 : cexp(w * clog(z));
}

complex_double csinh(complex_double z)
{
    double x = RE(z), y = IM(z);
    if (y == 0)
        return COMPLEX(sinh(x), y);
    if (!__builtin_isfinite(y) && (x == 0 || __builtin_isinf(x)))
        return COMPLEX(x, NOT_A_NUMBER);
    complex_double turn = unit(y);
    if (fabs(x) > EXP_OVERFLOWS)
        return times_exp(0.5, fabs(x), x < 0 ? -~turn : turn);
    return COMPLEX(sinh(x) * RE(turn), cosh(x) * IM(turn));
}

complex_double ccosh(complex_double z)
{
    double x = RE(z), y = IM(z);
    if (y == 0)
        return COMPLEX(cosh(x), copysign(0, x) * y);
    if (!__builtin_isfinite(y) && (x == 0 || __builtin_isinf(x)))
        return x == 0 ? COMPLEX(NOT_A_NUMBER, 0) : COMPLEX(fabs(x), NOT_A_NUMBER);
    complex_double turn = unit(y);
    if (fabs(x) > EXP_OVERFLOWS)
        return times_exp(0.5, fabs(x), x < 0 ? ~turn : turn);
    return COMPLEX(cosh(x) * RE(turn), sinh(x) * IM(turn));
}

complex_double ctanh(complex_double z)
{
    double x = RE(z), y = IM(z);
    if (y == 0)
        return COMPLEX(tanh(x), y);
    if (!__builtin_isfinite(y))
        return __builtin_isinf(x) ? copysign(1, x) : COMPLEX(x == 0 ? x : y - y, NOT_A_NUMBER);
    complex_double turn = unit(y);
    if (fabs(x) > 22)
        return COMPLEX(copysign(1, x), 4 * IM(turn) * RE(turn) * exp(-2 * fabs(x)));
    double odd = sinh(x);
    return COMPLEX(odd * cosh(x), IM(turn) * RE(turn)) / (odd * odd + RE(turn) * RE(turn));
}

/* The inverse functions go through two square roots, as Kahan proposed, for their branch cuts. */
complex_double casin(complex_double z)
{
    double x = RE(z), y = IM(z);
    if (largest_part(z) > HUGE_PART)
        return COMPLEX(atan2(x, fabs(y)), copysign(log_of_size(z) + LOG_2, y));
    if (x == 0)
        return COMPLEX(x, asinh(y));
    complex_double below = csqrt(1 - z), above = csqrt(1 + z);
    return COMPLEX(atan2(x, RE(below) * RE(above) - IM(below) * IM(above)),
                   asinh(RE(below) * IM(above) - IM(below) * RE(above)));
}

complex_double cacosh(complex_double z)
{
    if (largest_part(z) > HUGE_PART)
        return clog(z) + LOG_2;
    if (RE(z) == 0)
        return COMPLEX(asinh(fabs(IM(z))), copysign(HALF_PI, IM(z)));
    complex_double below = csqrt(z - 1), above = csqrt(z + 1);
    return COMPLEX(asinh(RE(below) * RE(above) + IM(below) * IM(above)),
                   2 * atan2(IM(below), RE(above)));
}

complex_double cacos(complex_double z)
{
    complex_double turned = cacosh(z);
    return COMPLEX(fabs(IM(turned)), -copysign(RE(turned), IM(z)));
}

complex_double catanh(complex_double z)
{
    double x = fabs(RE(z)), y = IM(z), size = cabs(z / 2), real;
    if (largest_part(z) > HUGE_PART)
        return COMPLEX(copysign(INFINITE(z) ? 0 : x / size / size / 4, RE(z)),
                       __builtin_isnan(y) || !INFINITE(z) && x != x ? y + x : copysign(HALF_PI, y));
    if (x == 1 && fabs(y) < 1 / HUGE_PART)
        real = (LOG_2 - log(fabs(y))) / 2;
    else
        real = x == 0 ? 0 : log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
    return COMPLEX(copysign(real, RE(z)), atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
}

complex_double csin(complex_double z) { return over_i(csinh(times_i(z))); }
complex_double ccos(complex_double z) { return ccosh(times_i(z)); }
complex_double ctan(complex_double z) { return over_i(ctanh(times_i(z))); }
complex_double casinh(complex_double z) { return over_i(casin(times_i(z))); }
complex_double catan(complex_double z) { return over_i(catanh(times_i(z))); }

#define IN_DOUBLE(name) complex_float name##f(complex_float z) { return name(z); }
IN_DOUBLE(cexp) IN_DOUBLE(clog) IN_DOUBLE(csqrt)
IN_DOUBLE(csin) IN_DOUBLE(ccos) IN_DOUBLE(ctan) IN_DOUBLE(casin) IN_DOUBLE(cacos) IN_DOUBLE(catan)
IN_DOUBLE(csinh) IN_DOUBLE(ccosh) IN_DOUBLE(ctanh)
IN_DOUBLE(casinh) IN_DOUBLE(cacosh) IN_DOUBLE(catanh)
complex_float cpowf(complex_float z, complex_float w) { return cpow(z, w); }
