/* What the generated programs share. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __BFLT16_MAX__
typedef __bf16 brief;
#else
typedef float brief;
#endif
typedef unsigned __int128 u128;
enum shade { DARK = -3, DIM, LIGHT = 1000 };

/* The reference is built without OpenMP. With SEPARATE, it keeps a device's copies itself. */
#ifdef SEPARATE
#define ON_DEVICE(host, copy) copy
#define MOVE(to, from, first, count) memcpy(&(to)[first], &(from)[first], (count) * sizeof *(to))
#else
#define ON_DEVICE(host, copy) host
#define MOVE(to, from, first, count)
#endif

static float withinf(float x, float low, float high) { return x > low && x < high ? x : 1; }
static double within(double x, double low, double high) { return x > low && x < high ? x : 1; }

static double total_of(const char *kinds, ...)
{
    va_list list;
    double total = 0;
    va_start(list, kinds);
    for (; *kinds; kinds++)
        total += *kinds == 'i'   ? va_arg(list, int)
                 : *kinds == 'u' ? va_arg(list, unsigned)
                 : *kinds == 'l' ? va_arg(list, long)
                                 : va_arg(list, double);
    va_end(list);
    return total;
}

struct span {
    unsigned low, high;
};
#define JOIN(a, b) ((a).low = (a).low < (b).low ? (a).low : (b).low, (a).high += (b).high)
#pragma omp declare reduction(join : struct span : JOIN(omp_out, omp_in)) \
    initializer(omp_priv = {-1u, 0})

static unsigned long state, digest;

static unsigned long next(void)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    return state ^ state >> 29;
}

static u128 any_integer(void)
{
    u128 bits = next(), edge = (u128)1 << ((8 << next() % 5) - 1);
    switch (next() % 6) {
    case 0: return (long)(bits % 9) - 4;
    case 1: return edge - bits % 2;
    case 2: return bits % 1000;
    default: return bits << 64 | next();
    }
}

static double any_real(void)
{
    static const double edges[] = {0, -0.0, 1, -1, 0.5, 2.5, 65504, 1e-7, 1e-40, 3e38, 1e-310, 1e300,
                                   INFINITY, -INFINITY, NAN, 16777217, 2147483648, -2147483649};
    double fraction = (long)next() / 0x1p63;
    if (next() % 6 == 0)
        return edges[next() % (sizeof edges / sizeof *edges)];
    return ldexp(fraction, next() % 4 ? next() % 12 : (int)(next() % 80) - 20);
}

/* No compiler sees through this. */
static long hidden(long value)
{
    volatile long copy = value;
    return copy;
}

static void add_integer(u128 value)
{
    if (getenv("DIFFERENTIAL_VALUES"))
        printf("  %lx %016lx\n", (long)(value >> 64), (long)value);
    digest = (digest ^ (unsigned long)value) * 0x100000001b3 + (unsigned long)(value >> 64) * 31;
    digest ^= digest >> 32;
}

/* C leaves a NaN's sign and payload open. */
static void add_real(double value)
{
    unsigned long bits = 1;
    if (value == value)
        memcpy(&bits, &value, sizeof bits);
    add_integer(bits);
}

static void show(long seed, const char *name)
{
    printf("%ld %s %lx\n", seed, name, digest);
    fflush(stdout);
    digest = 0;
}
