/* Each function of <math.h> is close to the host's, for ordinary and special arguments. */
#define _GNU_SOURCE
#include <float.h>
#include <math.h>

#include "check.h"

#define UNARY(F)                                                                                  \
    F(sin) F(cos) F(tan) F(asin) F(acos) F(atan) F(sinh) F(cosh) F(tanh) F(asinh) F(acosh) F(atanh) \
    F(exp) F(exp2) F(exp10) F(expm1) F(log) F(log2) F(log10) F(log1p) F(cbrt) F(erf) F(erfc)      \
    F(tgamma) F(lgamma)
#define EXACT_UNARY(F) F(fabs) F(sqrt) F(floor) F(ceil) F(trunc) F(rint) F(nearbyint) F(round) F(roundeven) F(logb) F(ilogb)
#define EXACT_BINARY(F) F(fmod) F(remainder) F(fdim) F(nextafter) F(nexttoward) F(copysign)

static const double arguments[] = {0, -0.0, 0.3, -0.5, 1, 2, 2.5, -3, 11.75, 0x1p-140, INFINITY, -INFINITY, NAN};
enum { N = COUNT(arguments), MOST = 170 };

struct result { double value, relative, absolute; const char *name; };

#define WITHIN(relative, absolute, ...) *out++ = (struct result){__VA_ARGS__, relative, absolute, #__VA_ARGS__};
#define KEEP(expression) WITHIN(0, 0, expression)
#define BOTH(name, ulps, ...)                                \
    WITHIN(ulps * DBL_EPSILON, 0, name(__VA_ARGS__))         \
    WITHIN(ulps * FLT_EPSILON, ulps * FLT_TRUE_MIN, name##f(__VA_ARGS__))
/* NVIDIA states absolute errors for these. */
#define BESSEL(name, ...)                                    \
    WITHIN(16 * DBL_EPSILON, 5e-12, name(__VA_ARGS__))       \
    WITHIN(16 * FLT_EPSILON, 2.2e-6, name##f(__VA_ARGS__))
#define CLOSE_1(name) BOTH(name, 16, x)
#define EXACT_1(name) BOTH(name, 0, x)
#define EXACT_2(name) BOTH(name, 0, x, y)

static void compute(double x, double y, struct result *out)
{
    int whole = 0;
    double part;
    float narrow, other;
    UNARY(CLOSE_1) EXACT_UNARY(EXACT_1) EXACT_BINARY(EXACT_2)
    BOTH(pow, 16, x, y) BOTH(atan2, 16, x, y) BOTH(hypot, 16, x, y)
    BESSEL(j0, x) BESSEL(j1, x) BESSEL(y0, x) BESSEL(y1, x)
    BESSEL(jn, 2, x) BESSEL(jn, -3, x) BESSEL(yn, 2, x) BESSEL(yn, -1, x)
    BOTH(fma, 0, x, y, 0.1) BOTH(ldexp, 0, x, -140) BOTH(scalbn, 0, x, 3) BOTH(scalbln, 0, x, 1l << 40)
    if (x || y) {
        EXACT_2(fmin) EXACT_2(fmax)
    }
    if (isfinite(x)) {
        EXACT_1(lrint) EXACT_1(lround) EXACT_1(llrint) EXACT_1(llround)
        BOTH(frexp, 0, x, &whole) KEEP(whole)
    }
    BOTH(remquo, 0, x, y, &whole) KEEP(isfinite(x) && isnormal(y) && fabs(y) > 0.1 ? whole % 8 : 0)
    KEEP((lgamma_r(x, &whole), whole)) KEEP((lgammaf_r(x - 1, &whole), whole))
    KEEP(modf(x, &part)) KEEP(part) KEEP(modff(x, &narrow)) KEEP(narrow)
    WITHIN(0, 16 * FLT_EPSILON, (sincosf(x, &narrow, &other), narrow + 2 * other))
    KEEP(fpclassify(x)) KEEP(fpclassify((float)x)) KEEP(isinf(x)) KEEP(!isnan(x))
    KEEP(!signbit((float)x)) KEEP(isunordered(x, y)) KEEP(islessgreater(x, y))
    KEEP(isgreaterequal(x, y)) KEEP(nan("")) KEEP(x * M_PI + HUGE_VALF)
}

static int agrees(double got, const struct result *wanted)
{
    double value = wanted->value;
    if (!isfinite(value) || value == 0)
        return isnan(value) ? isnan(got) : got == value && signbit(got) == signbit(value);
    return fabs(got - value) <= wanted->relative * fabs(value) + wanted->absolute;
}

int main(void)
{
    static struct result got[N * N][MOST], wanted[N * N][MOST];
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N * N; i++)
        compute(arguments[i / N], arguments[i % N], got[i]);
    for (int i = 0; i < N * N; i++) {
        compute(arguments[i / N], arguments[i % N], wanted[i]);
        for (int k = 0; wanted[i][k].name; k++)
            if (!agrees(got[i][k].value, &wanted[i][k])) {
                printf("%s of %g, %g: got %.17g, wanted %.17g\n", wanted[i][k].name, arguments[i / N],
                       arguments[i % N], got[i][k].value, wanted[i][k].value);
                failures++;
            }
    }
    return verdict();
}
