/* test: flags="-ffp-contract=off" */
/* Every operator and conversion of every real type gives the host's bits. */
#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "check.h"

typedef __int128 i128;
typedef unsigned __int128 u128;
typedef unsigned char byte;

enum { INPUTS = 96, ROOM = 4096 };

struct input {
    u128 a, b;
    double x, y;
};

#define KEEP(...)                                                                  \
    {                                                                              \
        __auto_type kept = (__VA_ARGS__);                                          \
        memcpy(out, &kept, sizeof kept), out += sizeof kept;                       \
    }
#ifdef __FLT16_MAX__
#define HALF(...) __VA_ARGS__
#else
#define HALF(...)
#endif

#ifdef __BFLT16_MAX__
#define BRAIN(...) __VA_ARGS__
#else
#define BRAIN(...)
#endif

#define INTEGER(T, U)                                                              \
    {                                                                              \
        T a = in->a, b = in->b, c = a;                                             \
        int shift = (unsigned)b % (8 * sizeof(T));                                 \
        KEEP((U)a + (U)b) KEEP((U)a - (U)b) KEEP(1u * (U)a * (U)b) KEEP(~a)        \
        KEEP(a & b) KEEP(a | b) KEEP(a ^ b) KEEP(a >> shift) KEEP(1u * (U)a << shift) \
        KEEP(a < b) KEEP(a >= 7u) KEEP(!a) KEEP((_Bool)a) KEEP((i128)a)            \
        KEEP((float)a) KEEP((double)a) HALF(KEEP((_Float16)a))                     \
        BRAIN(KEEP((__bf16)(float)a))                                              \
        if (b && b != (T)-1) {                                                     \
            KEEP(a / b) KEEP(a % b) KEEP(c /= b)                                   \
        }                                                                          \
    }
#define TO_INTEGER(x, T, limit) \
    if (x < limit && x > ((T)-1 < 0 ? -limit : -1)) KEEP((T)x)
#define FLOATING(T)                                                                \
    {                                                                              \
        T x = in->x, y = in->y;                                                    \
        KEEP((T)(x < y)) KEEP(x != y) KEEP((_Bool)x) KEEP(-x) KEEP((float)x) KEEP((double)x) \
        if (isfinite((double)x) && isfinite((double)y) && y) {                     \
            KEEP((T)(x + y)) KEEP((T)(x - y)) KEEP((T)(x * y)) KEEP((T)(x / y))    \
            KEEP(x * y + x) KEEP((float)(x * y)) KEEP(x < y ? x : 1)               \
        }                                                                          \
        TO_INTEGER(x, signed char, 0x1p7) TO_INTEGER(x, unsigned short, 0x1p16)    \
        TO_INTEGER(x, int, 0x1p31) TO_INTEGER(x, unsigned, 0x1p32)                 \
        TO_INTEGER(x, long, 0x1p63) TO_INTEGER(x, unsigned long, 0x1p64)           \
        TO_INTEGER(x, i128, 0x1p127) TO_INTEGER(x, u128, 0x1p128)                  \
    }

static void compute(const struct input *in, byte *out)
{
    INTEGER(signed char, byte) INTEGER(byte, byte)
    INTEGER(short, unsigned short) INTEGER(unsigned short, unsigned short)
    INTEGER(int, unsigned) INTEGER(unsigned, unsigned)
    INTEGER(long, unsigned long) INTEGER(unsigned long, unsigned long)
    INTEGER(i128, u128) INTEGER(u128, u128)
    FLOATING(float) FLOATING(double) HALF(FLOATING(_Float16)) BRAIN(FLOATING(__bf16))
    KEEP(sqrtf(fabsf((float)in->x))) KEEP(sqrt(fabs(in->x)))
}

static void types_and_constants(void)
{
    CHECK(HAS_TYPE(2147483647, int) && HAS_TYPE(2147483648, long) && HAS_TYPE(0x80000000, unsigned));
    CHECK(HAS_TYPE(1ul + 1ll, unsigned long long) && HAS_TYPE(1u + 1l, long) && HAS_TYPE('a', int));
    CHECK(HAS_TYPE((short)1 + (byte)1, int) && HAS_TYPE(1 << 2l, int) && HAS_TYPE(1 ? 1 : 2.f, float));
    CHECK(0b101 == 5 && 017 == 15 && '\377' == (char)255 && '\e' == 27 && L'\x263a' == 0x263a);
    CHECK(-7 / 2 == -3 && -7 % 2 == -1 && V(-7) / 2 == -3 && V(-7) % 2 == -1 && V(-1) > 0u + 5);
    CHECK(0.1f + 0.2f == V(0.1f) + V(0.2f) && 16777217 == V(16777216.f) && 0x1.8p1 == 3);
    CHECK(1.00000005960464478f == 0x1.000002p0f && (float)9007199791611905 == 0x1.000002p53f);
    CHECK(V(DBL_MAX) * 2 == INFINITY && V(DBL_MIN) / 0x1p52 == DBL_TRUE_MIN && V(FLT_MIN) / 2 > 0);
    CHECK(V(1.0) + DBL_EPSILON > 1 && V(1.0) + DBL_EPSILON / 2 == 1 && 1e-400 == 0);
    CHECK(sizeof(long double) == 16 && (double)0.1L == 0.1 && signbit(-0.0) && 1 / -0.0 < 0);
    _Bool flag = V(256);
    CHECK(flag == 1 && (flag += 2) == 1 && (flag -= 1) == 0 && --flag == 1 && (_Bool)V(0.1) == 1);
    byte small = V(250);
    CHECK((small += 10) == 4 && small-- == 4 && (small *= 1.5) == 4 && (small <<= 7) == 0);
    int whole = V(7);
    CHECK((whole /= 2.5) == 2 && (whole -= 0.5) == 1 && (whole = -8, whole /= 2u) == INT_MAX - 3);
    enum big { SMALL = 1, LARGE = 0x100000000 };
    enum plain { FIRST = 3, SECOND, THIRD = SECOND * 2 };
    CHECK(HAS_TYPE(LARGE + 0, unsigned long) && THIRD == 8 && (enum plain)V(-1) > 0);
}

static u128 random_bits(void)
{
    static u128 state = 1;
    state = state * ((u128)0x2360ed051fc65da4 << 64 | 0x4385df649fccf645) + 1;
    return state ^ state >> 61;
}

static double random_real(void)
{
    int exponent = random_bits() % 4 ? random_bits() % 24 - 8 : random_bits() % 300 - 160;
    return ldexp((long)random_bits(), exponent - 63);
}

int main(void)
{
    static struct input inputs[INPUTS] = {
        {0, 1, 0.0, -0.0},
        {-1, -1, INFINITY, NAN},
        {(u128)1 << 127, 3, 0x1p127, DBL_TRUE_MIN},
        {((u128)1 << 100) + ((u128)1 << 76) + 1, 1, 0x1.0020000001p0, 65520},
        {(1ul << 63) + (1ul << 39) + 1, 1ul << 63, 0x1.fffffffffffffp63, -0.75},
    };
    static byte wanted[INPUTS][ROOM], got[INPUTS][ROOM];
    for (int i = 5; i < INPUTS; i++) {
        inputs[i].a = (i128)random_bits() >> random_bits() % 128;
        inputs[i].b = (i128)random_bits() >> random_bits() % 128;
        inputs[i].x = random_real(), inputs[i].y = random_real();
    }
#pragma omp target teams distribute parallel for
    for (int i = 0; i < INPUTS; i++)
        compute(&inputs[i], got[i]);
    for (int i = 0; i < INPUTS; i++) {
        compute(&inputs[i], wanted[i]);
        for (int at = 0; at < ROOM && failures < 10; at++)
            if (got[i][at] != wanted[i][at])
                printf("input %d differs at byte %d\n", i, at), failures++;
    }
    ON_DEVICE(types_and_constants())
    return verdict();
}
