/* <math.h>: an instruction where there is one, else NVIDIA's libdevice. */

/* Defines `name` and `namef`. T stands for the floating type in the result and the parameters. */
#define WRAP(name, result, parameters, arguments, label, label_f)      \
    WRAP_ONE(double, name, result, parameters, arguments, label)       \
    WRAP_ONE(float, name##f, result, parameters, arguments, label_f)
#define WRAP_ONE(T, name, result, parameters, arguments, label)        \
    result(T) __native_##name parameters(T) __asm__(label);            \
    INLINE result(T) name parameters(T) { return __native_##name arguments; }

#define SAME(T) T
#define INT(T) int
#define LONG_LONG(T) long long
#define VOID(T) void
#define X(T) (T x)
#define X_Y(T) (T x, T y)
#define X_Y_Z(T) (T x, T y, T z)
#define X_INT(T) (T x, int y)
#define X_INT_OUT(T) (T x, int *y)
#define X_OUT(T) (T x, T *y)
#define X_OUT_OUT(T) (T x, T *y, T *z)
#define X_Y_INT_OUT(T) (T x, T y, int *z)

#define LIBDEVICE(name, result, parameters, arguments) \
    WRAP(name, result, parameters, arguments, "__nv_" #name, "__nv_" #name "f")
#define INSTRUCTION(name, intrinsic, parameters, arguments) \
    WRAP(name, SAME, parameters, arguments, "llvm." intrinsic ".f64", "llvm." intrinsic ".f32")
#define UNARY(name) LIBDEVICE(name, SAME, X, (x))
#define BINARY(name) LIBDEVICE(name, SAME, X_Y, (x, y))

/* Under -ffast-math, the `float` function is the GPU's approximation. */
#ifdef FAST_MATH
#define HASTY(name) WRAP(name, SAME, X, (x), "__nv_" #name, "__nv_fast_" #name "f")
#else
#define HASTY(name) UNARY(name)
#endif

INSTRUCTION(fabs, "fabs", X, (x))
INSTRUCTION(sqrt, "sqrt", X, (x))
INSTRUCTION(floor, "floor", X, (x))
INSTRUCTION(ceil, "ceil", X, (x))
INSTRUCTION(trunc, "trunc", X, (x))
INSTRUCTION(rint, "rint", X, (x))
INSTRUCTION(nearbyint, "nearbyint", X, (x))
INSTRUCTION(roundeven, "roundeven", X, (x))
INSTRUCTION(fmin, "minnum", X_Y, (x, y))
INSTRUCTION(fmax, "maxnum", X_Y, (x, y))
INSTRUCTION(copysign, "copysign", X_Y, (x, y))
INSTRUCTION(fma, "fma", X_Y_Z, (x, y, z))

#ifdef FAST_MATH
/* The GPU's sine and cosine are only close within a turn of zero. */
static INLINE float within_a_turn(float x)
{
    float turns = rintf(x * 0x1.45f306p-3f);
    return fmaf(turns, 0x1.777a5cp-23f, fmaf(turns, -0x1.921fb6p2f, x));
}

#define CIRCULAR(name, result, parameters, arguments, reduced)                     \
    WRAP_ONE(double, name, result, parameters, arguments, "__nv_" #name)           \
    WRAP_ONE(float, name##f, result, parameters, reduced, "__nv_fast_" #name "f")
#else
#define CIRCULAR(name, result, parameters, arguments, reduced) \
    LIBDEVICE(name, result, parameters, arguments)
#endif

CIRCULAR(sin, SAME, X, (x), (within_a_turn(x)))
CIRCULAR(cos, SAME, X, (x), (within_a_turn(x)))
CIRCULAR(sincos, VOID, X_OUT_OUT, (x, y, z), (within_a_turn(x), y, z))
UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinpi) UNARY(cospi)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
HASTY(exp) UNARY(exp2) HASTY(exp10) UNARY(expm1)
HASTY(log) HASTY(log2) HASTY(log10) UNARY(log1p) UNARY(logb)
UNARY(cbrt) UNARY(round) UNARY(erf) UNARY(erfc) UNARY(tgamma) UNARY(lgamma)
UNARY(j0) UNARY(j1) UNARY(y0) UNARY(y1)
BINARY(atan2) BINARY(hypot) BINARY(fmod) BINARY(remainder) BINARY(fdim) BINARY(nextafter)
LIBDEVICE(ldexp, SAME, X_INT, (x, y))
LIBDEVICE(scalbn, SAME, X_INT, (x, y))
LIBDEVICE(frexp, SAME, X_INT_OUT, (x, y))
LIBDEVICE(modf, SAME, X_OUT, (x, y))
LIBDEVICE(remquo, SAME, X_Y_INT_OUT, (x, y, z))
LIBDEVICE(ilogb, INT, X, (x))
LIBDEVICE(llrint, LONG_LONG, X, (x))
LIBDEVICE(llround, LONG_LONG, X, (x))

double __native_pow(double, double) __asm__("__nv_pow");

#ifdef FAST_MATH
float __exact_powf(float, float) __asm__("__nv_powf");
float __hasty_exp2f(float) __asm__("llvm.nvvm.ex2.approx.ftz.f32");
float __hasty_rsqrtf(float) __asm__("llvm.nvvm.rsqrt.approx.ftz.f");

static __attribute__((noinline)) float unusual_powf(float x, float y) { return __exact_powf(x, y); }

static INLINE float __native_powf(float x, float y)
{
    float exponent = y * log2f(x);
    return x > 0 && exponent == exponent ? __hasty_exp2f(exponent) : unusual_powf(x, y);
}

INLINE float rsqrtf(float x) { return __hasty_rsqrtf(x); }
WRAP_ONE(double, rsqrt, SAME, X, (x), "__nv_rsqrt")
#else
float __native_powf(float, float) __asm__("__nv_powf");
UNARY(rsqrt)
#endif

#define DERIVED(T, f)                                                                     \
    /* Squares are common, and the product is the correctly rounded result. */            \
    INLINE T pow##f(T x, T y) { return y == 2 ? x * x : __native_pow##f(x, y); }          \
    long lrint##f(T x) { return llrint##f(x); }                                           \
    long lround##f(T x) { return llround##f(x); }                                         \
    T nan##f(const char *tag) { return __builtin_nan##f(""); }                            \
    T drem##f(T x, T y) { return remainder##f(x, y); }                                    \
    int isnan##f(T x) { return __builtin_isnan(x); }                                      \
    int isinf##f(T x) { return __builtin_isinf_sign(x); }                                 \
    int finite##f(T x) { return __builtin_isfinite(x); }                                  \
    int __isnan##f(T x) { return __builtin_isnan(x); }                                    \
    int __isinf##f(T x) { return __builtin_isinf_sign(x); }                               \
    int __finite##f(T x) { return __builtin_isfinite(x); }                                \
    int __signbit##f(T x) { return __builtin_signbit(x); }                                \
    int __fpclassify##f(T x) { return __builtin_fpclassify(0, 1, 4, 3, 2, x); }           \
    T scalbln##f(T x, long n)                                                             \
    {                                                                                     \
        return scalbn##f(x, n > 99999 ? 99999 : n < -99999 ? -99999 : n);                 \
    }                                                                                     \
    T nexttoward##f(T x, double y)                                                        \
    {                                                                                     \
        return x == y || y != y ? y : nextafter##f(x, copysign(__builtin_inf(), y - x));  \
    }                                                                                     \
    T lgamma##f##_r(T x, int *sign)                                                       \
    {                                                                                     \
        int odd_gap = x < 0 && floor##f(x) != x && fmod##f(x, 2) > -1;                    \
        *sign = odd_gap || x == 0 && __builtin_signbit(x) ? -1 : 1;                       \
        return lgamma##f(x);                                                              \
    }                                                                                     \
    T __builtin_powi##f(T x, int n)                                                       \
    {                                                                                     \
        T result = 1;                                                                     \
        for (unsigned left = n < 0 ? -(unsigned)n : n; left; left /= 2, x *= x)           \
            if (left % 2)                                                                 \
                result *= x;                                                              \
        return n < 0 ? 1 / result : result;                                               \
    }
DERIVED(double, )
DERIVED(float, f)

double __native_jn(int, double) __asm__("__nv_jn");
double __native_yn(int, double) __asm__("__nv_yn");

/* libdevice takes no negative order, and fails near zero, where one term of the series will do. */
double jn(int n, double x)
{
    double value = 1, size = fabs(x);
    if (size < 0x1p-29)
        for (int i = 1; i <= abs(n) && value; i++)
            value *= size / (2.0 * i);
    else
        value = __native_jn(abs(n), size);
    return n % 2 && (n < 0) != __builtin_signbit(x) ? -value : value;
}

double yn(int n, double x)
{
    double value = x == 0 ? -__builtin_inf() : __native_yn(abs(n), x);
    return n < 0 && n % 2 ? -value : value;
}

float jnf(int n, float x) { return jn(n, x); }
float ynf(int n, float x) { return yn(n, x); }

/* ---- Conversions of 128-bit integers ---- */

typedef unsigned __int128 wide;

wide __omp2ptx_to_wide(double x)
{
    double size = fabs(x);
    unsigned long high = size * 0x1p-64, low = size - high * 0x1p64;
    wide value = (wide)high << 64 | low;
    return x < 0 ? -value : value;
}

/* The top 64 bits round as the whole would, if the lowest also tells of any bit below it. */
#define FROM_WIDE(T)                                                           \
    T __omp2ptx_wide_to_##T(wide value, int is_signed)                         \
    {                                                                          \
        int negative = is_signed && value >> 127;                              \
        wide size = negative ? -value : value;                                 \
        int shift = size >> 64 ? 64 - __builtin_clzl(size >> 64) : 0;          \
        unsigned long top = size >> shift | (size >> shift << shift != size);  \
        T result = top * (T)(shift ? 2.0 * (1ul << shift - 1) : 1);            \
        return negative ? -result : result;                                    \
    }
FROM_WIDE(float)
FROM_WIDE(double)
