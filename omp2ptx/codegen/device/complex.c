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
        return COMPLEX(copysign(__builtin_isinf(RE(z)), RE(z)), copysign(__builtin_isinf(IM(z)), IM(z)));
    return COMPLEX(__builtin_isnan(RE(z)) ? 0 : RE(z), __builtin_isnan(IM(z)) ? 0 : IM(z));
}

#define PRODUCT(a, b) __builtin_complex(RE(a) * RE(b) - IM(a) * IM(b), RE(a) * IM(b) + IM(a) * RE(b))

/* C wants an infinite factor to give an infinite product, even beside a NaN part. */
__attribute__((noinline)) static complex_double recovered_product(complex_double a, complex_double b)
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

/* Smith's method, which divides by the divisor's larger part first so that nothing overflows. */
complex_double __omp2ptx_complex_divide(complex_double a, complex_double b)
{
    complex_double quotient;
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

complex_double cexp(complex_double z)
{
    if (IM(z) == 0)
        return COMPLEX(exp(RE(z)), IM(z));
    double sine, cosine;
    sincos(IM(z), &sine, &cosine);
    return exp(RE(z)) * COMPLEX(cosine, sine);
}

complex_double clog(complex_double z)
{
    double large = fmax(fabs(RE(z)), fabs(IM(z))), small = fmin(fabs(RE(z)), fabs(IM(z)));
    int near_one = large > 0.7 && large < 1.5;
    return COMPLEX(near_one ? log1p((large - 1) * (large + 1) + small * small) / 2 : log(cabs(z)), carg(z));
}

complex_double csqrt(complex_double z)
{
    if (z == 0 || __builtin_isinf(IM(z)))
        return COMPLEX(fabs(IM(z)), IM(z));
    double scale = cabs(z) > 1e300 ? 0.25 : 1;
    double root = sqrt((fabs(RE(z)) * scale + cabs(z * scale)) / 2) / sqrt(scale);
    double other = fabs(IM(z)) / (2 * root);
    return RE(z) >= 0 ? COMPLEX(root, copysign(other, IM(z))) : COMPLEX(other, copysign(root, IM(z)));
}

complex_double cpow(complex_double z, complex_double w)
{
    return w == 0 ? 1 : z == 0 && RE(w) > 0 ? 0 : cexp(w * clog(z));
}

complex_double csinh(complex_double z) { return COMPLEX(sinh(RE(z)) * cos(IM(z)), cosh(RE(z)) * sin(IM(z))); }
complex_double ccosh(complex_double z) { return COMPLEX(cosh(RE(z)) * cos(IM(z)), sinh(RE(z)) * sin(IM(z))); }

complex_double ctanh(complex_double z)
{
    double sine = sin(IM(z)), cosine = cos(IM(z));
    if (fabs(RE(z)) > 22)
        return COMPLEX(copysign(1, RE(z)), 4 * sine * cosine * exp(-2 * fabs(RE(z))));
    double odd = sinh(RE(z));
    return COMPLEX(odd * cosh(RE(z)), sine * cosine) / (odd * odd + cosine * cosine);
}

/* The inverse functions go through two square roots, as Kahan proposed, for their branch cuts. */
complex_double casin(complex_double z)
{
    complex_double below = csqrt(1 - z), above = csqrt(1 + z);
    return COMPLEX(atan2(RE(z), RE(below) * RE(above) - IM(below) * IM(above)),
                   asinh(RE(below) * IM(above) - IM(below) * RE(above)));
}

complex_double cacos(complex_double z)
{
    complex_double below = csqrt(1 - z), above = csqrt(1 + z);
    return COMPLEX(2 * atan2(RE(below), RE(above)), asinh(RE(above) * IM(below) - IM(above) * RE(below)));
}

complex_double cacosh(complex_double z)
{
    complex_double below = csqrt(z - 1), above = csqrt(z + 1);
    return COMPLEX(asinh(RE(below) * RE(above) + IM(below) * IM(above)), 2 * atan2(IM(below), RE(above)));
}

complex_double catanh(complex_double z)
{
    double x = fabs(RE(z)), y = IM(z);
    return COMPLEX(copysign(log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4, RE(z)),
                   atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
}

complex_double csin(complex_double z) { return over_i(csinh(times_i(z))); }
complex_double ccos(complex_double z) { return ccosh(times_i(z)); }
complex_double ctan(complex_double z) { return over_i(ctanh(times_i(z))); }
complex_double casinh(complex_double z) { return over_i(casin(times_i(z))); }
complex_double catan(complex_double z) { return over_i(catanh(times_i(z))); }

#define IN_DOUBLE(name) complex_float name##f(complex_float z) { return name(z); }
IN_DOUBLE(cexp) IN_DOUBLE(clog) IN_DOUBLE(csqrt)
IN_DOUBLE(csin) IN_DOUBLE(ccos) IN_DOUBLE(ctan) IN_DOUBLE(casin) IN_DOUBLE(cacos) IN_DOUBLE(catan)
IN_DOUBLE(csinh) IN_DOUBLE(ccosh) IN_DOUBLE(ctanh) IN_DOUBLE(casinh) IN_DOUBLE(cacosh) IN_DOUBLE(catanh)
complex_float cpowf(complex_float z, complex_float w) { return cpow(z, w); }
