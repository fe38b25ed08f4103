/* Complex arithmetic and <complex.h> agree with glibc: on branch cuts, at infinities, and for
   parts that are very large or small. <tgmath.h> picks the same functions. */
#include <float.h>
#include <tgmath.h>

#include "check.h"

#define FUNCTIONS(F)                                                                    \
    F(cexp) F(clog) F(csqrt) F(csin) F(ccos) F(ctan) F(casin) F(cacos) F(catan)         \
    F(csinh) F(ccosh) F(ctanh) F(casinh) F(cacosh) F(catanh) F(cproj) F(cabs) F(carg)

static const double parts[] = {0, -0.0, 0.5, 1, -1, 2, -3, 1e-200, -4e-320, 710, -1.5e308, INFINITY, -INFINITY, NAN};
enum { N = COUNT(parts), MOST = 32 };

struct result { double complex value; double epsilon; const char *name; };

#define KEEP(...) *out++ = (struct result){__VA_ARGS__, DBL_EPSILON, #__VA_ARGS__};
#define CALL(name) KEEP(name(z))

static void compute(double complex z, struct result *out)
{
    double complex w = V(CMPLX(0.25, -0.5));
    FUNCTIONS(CALL)
    KEEP(2 - z) KEEP(z * 0.5) KEEP(z / V(0.0)) KEEP(~z)
    if (fpclassify(creal(z)) != FP_SUBNORMAL && fpclassify(cimag(z)) != FP_SUBNORMAL) {
        KEEP(z * w) KEEP(z / w) KEEP(w / z)
    }
    if (cabs(z) > 0.1 && cabs(z) < 10) {
        KEEP(cpow(z, w))
        *out++ = (struct result){casinf(z) * csqrtf(z) / (float complex)w, FLT_EPSILON, "floats"};
    }
}

/* Beside an infinity or a NaN, C leaves many signs open. */
static int part_agrees(double got, double wanted, double slack, int any_sign)
{
    if (any_sign)
        got = fabs(got), wanted = fabs(wanted);
    if (!isfinite(wanted))
        return isnan(wanted) ? isnan(got) : got == wanted;
    return fabs(got - wanted) <= slack * fabs(wanted) + 4 * DBL_TRUE_MIN && !signbit(got) == !signbit(wanted);
}

static int agrees(double complex z, double complex got, const struct result *wanted)
{
    double x = creal(z), y = cimag(z), slack = 32 * wanted->epsilon;
    int open = isnan(x) || isnan(y) || isinf(y) && x == 0 || isinf(x) && (isinf(y) || y == 0);
    if (wanted->epsilon > DBL_EPSILON)
        return cabs(got - wanted->value) <= slack * cabs(wanted->value);
    return part_agrees(creal(got), creal(wanted->value), slack, open) &&
           part_agrees(cimag(got), cimag(wanted->value), slack, open);
}

static float complex conjugate(float complex z) { return ~z; }

static void language(void)
{
    static double complex fixed = 1.0 - 0.0 * I, table[] = {2.0i * 3, (1.0 + 2 * I) / (3 - 4 * I)};
    CHECK(signbit(cimag(*V(&fixed))) && table[V(0)] == 6 * I && fabs(table[V(1)] + 0.2 - 0.4 * I) < 1e-15);
    CHECK(cimag(csqrt(-4.0 - 0.0 * I)) == -2 && cimag(INFINITY * I) == INFINITY);
    float complex z = V(1) + 2 * I;
    __real__ z += 2, __imag__ z *= 2;
    CHECK(z == 3 + 4 * I && z != 3 && (int)z == 3 && (_Bool)(z - 3) && !(z - z) && V(&conjugate)(z) == conj(z));
    double real = 2;
    CHECK((z *= 2) == 6 + 8 * I && (z -= I) == 6 + 7 * I && (real *= z) == 12 && -z == -6 - 7 * I);
    CHECK(HAS_TYPE(z + 1, float complex) && HAS_TYPE(z * 1.0, double complex) && HAS_TYPE(fabs(z), float));
    CHECK(HAS_TYPE(sqrt(2), double) && HAS_TYPE(pow(2.f, 2.f), float) && HAS_TYPE(pow(2.f, 2), double));
    CHECK(sqrt(V(-4) + 0 * I) == 2 * I && fabs(V(-2.5f)) == 2.5 && ldexp(V(1.f), 2) == 4 && creal(V(3)) == 3);
}

int main(void)
{
    static struct result got[N * N][MOST], wanted[N * N][MOST];
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N * N; i++)
        compute(CMPLX(parts[i / N], parts[i % N]), got[i]);
    for (int i = 0; i < N * N; i++) {
        double complex z = CMPLX(parts[i / N], parts[i % N]);
        compute(z, wanted[i]);
        for (const struct result *g = got[i], *w = wanted[i]; w->name; g++, w++)
            if (!agrees(z, g->value, w)) {
                printf("%s of (%g, %g): got (%.17g, %.17g), wanted (%.17g, %.17g)\n", w->name, creal(z),
                       cimag(z), creal(g->value), cimag(g->value), creal(w->value), cimag(w->value));
                failures++;
            }
    }
    ON_DEVICE(language())
    return verdict();
}
