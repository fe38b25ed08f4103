/* Nests that depend on what stands around them, in a file that depends on elsewhere.c. */
#include <math.h>
#include <stdbool.h>

extern int counter;
void other(void);
void (*hooks[])(void) = {other, other};
int *const counted = &counter;

bool check(void)
{
    other();
    return true;
}

#pragma omp declare target
extern float gain;
float amplified(float);
float (*stages[])(float) = {amplified};
static const float weights[] = {3, 5};
#pragma omp end declare target

__attribute__((noinline)) inline float twice(float x)
{
    return 2 * x;
}

struct pair {
    double hidden, a, b;
};

static const struct {
    float scale;
} unnamed[] = {{2}, {3}};

static unsigned bits(float x)
{
    union {
        float f;
        unsigned u;
    } view = {x};
    if (x < 0)
        __builtin_unreachable();
    return view.u;
}

void local_types(int n, const float *x, float *y)
{
    typedef struct {
        float a, b;
    } pair;
#pragma tile
    for (int i = 0; i < n; i++)
        for (int j = 0; j < 8; j++) {
            struct pair {
                struct pair *next;
                pair both[2];
            } node = {0, {{1, 2}, {x[i * 8 + j], 4}}};
            union {
                struct __attribute__((packed)) {
                    unsigned low : 3, : 7, high : 9;
                    short odd;
                    _Alignas(8) char far;
                };
                unsigned long words[2];
            } raw = {.words = {bits(node.both[1].a) * 0x100000001ul, 77}};
            __auto_type copy = unnamed[j & 1];
            y[i * 8 + j] = raw.low + raw.high + raw.odd + raw.far + !node.next + copy.scale;
        }
}

static int columns = 8, first;

static int least(int a, int b)
{
    return a < b ? a : b;
}

static float weighed(float x)
{
    return twice(x) * weights[x > 0.5f] * sizeof hooks;
}

void bounds(int n, const float *x, float *y)
{
    const int half = (int)ceil(n / 2.0), rows = least(half + 2, n);
    const float root = sqrtf(n);
    const unsigned long last = columns - (root > 2.5f);
#pragma tile
    for (int i = first; i < rows; i++)
        for (int j = 0; j < last; j++)
            y[i * columns + j] = weighed(x[i * columns + j]) + half;
}
