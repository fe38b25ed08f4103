/* Threads share the inner loops of a flat region where that gives the same result. The functions
 * named `shared_*` have such a variant, and those named `alone_*` must not. */
#include "expect.h"

#include <math.h>

enum { M = 21, N = 150 };

static int a[M * N], b[M * N], want[M * N], out[M];
static float x[M * N], y[M];

#define EACH_ROW _Pragma("omp target teams distribute parallel for") for (int i = 0; i < m; i++)

static void shared_sums(int m, int n, const int *from, int *result)
{
    int j, v;
#pragma omp target teams distribute parallel for private(j, v)
    for (int i = 0; i < m; i++) {
        struct { int low, high; } range = {99, -99};
        for (j = i; j < n - 3 * i; j += 2) {
            v = from[i * n + j];
            result[i] += v;
            if (v > range.high)
                range.high = v;
            range.low = v < range.low ? v : range.low;
        }
        result[i] = 1000 * result[i] + 10 * (range.high - range.low) + j;
    }
}

static void shared_rows(int m, int n, const int *from, int *to)
{
    EACH_ROW {
        int sum = 0;
        for (int j = 0; j < n; j++) {
            int at = i * n + j;
            to[at] = from[at] + j;
            sum += to[at];
        }
        for (int j = 0; j < n; j++)
            to[i * n + n - 1 - j] += sum;
    }
}

static void shared_maximum(int m, int n, const int *from, float *result)
{
    EACH_ROW {
        float top = NAN;
        for (int j = 0; j < n; j++)
            top = fmaxf(top, j % 3 ? from[i * n + j] : NAN);
        result[i] = top;
    }
}

static void shared_by_simd(int m, int n, const float *from, float *result)
{
    EACH_ROW {
        float sum = 1;
#pragma omp simd reduction(+: sum)
        for (int j = 0; j < n; j++)
            sum += from[i * n + j] < 10 ? from[i * n + j] : 0;
        result[i] = sum;
    }
}

static void alone_float_sum(int m, int n, const float *from, float *result)
{
    EACH_ROW {
        float sum = 0;
        for (int j = 0; j < n; j++)
            sum += from[i * n + j];
        result[i] = sum;
    }
}

static void add(int *total, int value) { *total = *total * 3 % 101 + value; }
static int *same(int *pointer) { return pointer; }

#define IN_ROW (from + i * n)
#define TO_ROW (to + i * n)
#define ALONE(name, ...)                                                \
    static void alone_##name(int m, int n, const int *from, int *to)    \
    {                                                                   \
        EACH_ROW {                                                      \
            int s = 0, *p = TO_ROW;                                     \
            for (int j = 1; j < n; j++) { __VA_ARGS__; }                \
            TO_ROW[0] += s;                                             \
        }                                                               \
    }                                                                   \
    static void host_##name(int m, int n, const int *from, int *to)     \
    {                                                                   \
        for (int i = 0; i < m; i++) {                                   \
            int s = 0, *p = TO_ROW;                                     \
            for (int j = 1; j < n; j++) { __VA_ARGS__; }                \
            TO_ROW[0] += s;                                             \
        }                                                               \
    }

ALONE(prefix, s += IN_ROW[j]; TO_ROW[j] = s)
ALONE(neighbour, TO_ROW[j] = p[j - 1] + IN_ROW[j])
ALONE(returned_pointer, same(p)[j] = p[j - 1] + IN_ROW[j])
ALONE(last_value, s = IN_ROW[j])
ALONE(early_end, if (IN_ROW[j] == 5) break; s += IN_ROW[j])
ALONE(in_a_call, add(p, IN_ROW[j]))
ALONE(two_operators, s += IN_ROW[j]; s ^= j)
ALONE(same_element, p[j / 2] += IN_ROW[j])
ALONE(moving_pointer, *++p = IN_ROW[j])
ALONE(wrapping_subscript, p[(unsigned char)(j * 4) / 4] = j)

static void fill(void)
{
    for (int i = 0; i < M * N; i++) {
        a[i] = i * 7 % 23 - 9;
        b[i] = want[i] = i % 3;
        x[i] = i % N ? 1 : 1 << 24;
    }
#pragma omp target update to(a, b, x)
}

static void compare(void)
{
#pragma omp target update from(b)
    for (int i = 0; i < M * N; i++)
        EXPECT(b[i], want[i]);
    fill();
}

#define CHECK(name) (alone_##name(M, N, a, b), host_##name(M, N, a, want), compare())

int main(void)
{
#pragma omp target enter data map(alloc: a, b, x)
    fill();
    CHECK(prefix), CHECK(neighbour), CHECK(returned_pointer), CHECK(last_value), CHECK(early_end);
    CHECK(in_a_call), CHECK(two_operators), CHECK(same_element), CHECK(moving_pointer);
    CHECK(wrapping_subscript);

    for (int n = 40; n <= N; n += 110) {
        for (int i = 0; i < M; i++)
            out[i] = 2;
#pragma omp target data map(tofrom: out)
        shared_sums(M, n, a, out);
        for (int i = 0; i < M; i++) {
            int sum = 2, low = 99, high = -99, j;
            for (j = i; j < n - 3 * i; j += 2)
                sum += a[i * n + j], low = fmin(low, a[i * n + j]), high = fmax(high, a[i * n + j]);
            EXPECT(out[i], 1000 * sum + 10 * (high - low) + j);
        }
    }

    /* With `b - 1` for `from`, each iteration reads what the one before it stored. */
    for (int overlaps = 0; overlaps < 2; overlaps++) {
        int rows = overlaps ? 1 : M;
        shared_rows(rows, N, overlaps ? b : a, b + overlaps);
        for (int i = 0; i < rows; i++) {
            int sum = 0, *to = want + overlaps + i * N;
            for (int j = 0; j < N; j++)
                sum += to[j] = (overlaps ? want : a)[i * N + j] + j;
            for (int j = 0; j < N; j++)
                to[j] += sum;
        }
        compare();
    }

#pragma omp target data map(from: y)
    alone_float_sum(M, N, x, y);
    EXPECT(y[M - 1], 1 << 24); /* in order, each 1 is lost */
#pragma omp target data map(from: y)
    shared_by_simd(M, N, x, y);
    EXPECT(y[M - 1], N);
#pragma omp target update to(a)
#pragma omp target data map(from: y)
    shared_maximum(M, N, a, y);
    for (int i = 0; i < M; i++) {
        float top = -99;
        for (int j = 0; j < N; j++)
            top = j % 3 && a[i * N + j] > top ? a[i * N + j] : top;
        EXPECT(y[i], top);
    }
    return finish();
}
