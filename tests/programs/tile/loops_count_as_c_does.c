/* Counters that wrap around, bounds beyond the signed range, and bounds that the loop changes. */
#include <limits.h>
#include <stdint.h>

#define ELEMENT int
#define ROOM 512
#include "compare.h"

static void wrapping(int n, uint8_t head, uint8_t tail)
{
    COMPARE(, for (uint16_t i = n - 1; i != UINT16_MAX; i--) c[i] = 9;);
    COMPARE(, for (int i = n - 1; i != -1u; i--) c[i] = 9;);
    COMPARE(, for (size_t r = 2; r-- > 0;) for (uint8_t i = head; i != tail; i++) c[r * 256 + i] = i;);
    COMPARE(, for (int r = 0; r < 2; r++) {
        int sum = 0;
        for (unsigned i = -n; i != tail; i++)
            sum = 3 * sum % 101 + a[r * 4 + (i & 3)];
        c[r] = sum;
    });
    /* 0, 100, 200, 44, ... */
    COMPARE(map(c[0:256]), for (uint8_t i = 0; i < head; i += 100) c[i] += 9;);
}

static void unsigned_bounds(size_t n, size_t low, size_t limit, long least)
{
    COMPARE(, for (size_t i = 0; i < n; i++) for (size_t j = i; j > i - 3; j--) c[9 + i * n + j] = 9;);
    COMPARE(, for (size_t i = n; i > low - 1; i--) c[i] = 9;);
    COMPARE(sizes(16, 16, 8), for (int i = 0; i < 9; i++) for (int j = 0; j < 9; j++) {
        int sum = 0;
        for (size_t k = low - 1; k < 9; k++)
            sum += a[9 + i * 9 + k] * b[9 + k * 9 + j];
        c[i * 9 + j] = sum;
    });
    COMPARE(map(c[0:16]), for (int i = 0; i < 2; i++) for (size_t k = 0; k < limit; k++) {
        if (k >= 8)
            break;
        c[i * 8 + k] = 9;
    });
    COMPARE(map(a[0:ROOM]), for (int i = 0; i < 4; i++) {
        int steps = 0;
        for (size_t k = 0; k != limit; k++) {
            if (!a[i * 9 + k])
                break;
            steps++;
        }
        c[i] = steps;
    });
    COMPARE(, for (long i = 0; i < 5; i++) if (i >= least) c[i] = 9;);
    COMPARE(map(c[0:256]), for (long i = least; i <= least + 9; i += 3) c[(uint8_t)i] += 9;);
}

static void shrink(const int *count, int *left)
{
#pragma tile
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < count[i]; j++)
            left[i] -= 1;
}

static void bounds_in_memory(void)
{
    int x[2] = {64, 64}, y[2] = {64, 64};
    shrink(x, y);
    shrink(x, x);
    CHECK(x[0] == 32 && y[1] == 0);
#pragma tile
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < x[i]; j++)
            x[i] -= 1;
    CHECK(x[1] == 16);
    COMPARE(, for (int i = 0; i < 2; i++) for (int j = b[i]++; j < 64; j++) c[i] += j;);
}

static void last_values(void)
{
    int x[2][3] = {{2, 9, 2}, {3, 7, 1}}, out[2][3], i, j, k, *p;
#pragma tile
    for (i = 0; i < 2; i++)
        for (j = 0; j < 3; j++) {
            for (k = 0; k < 20; k++)
                if (k == x[i][j])
                    break;
            out[i][j] = k;
        }
    CHECK(k == 1 && i == 2 && j == 3);
#pragma tile
    for (int pass = 0; pass < 2; pass++)
        for (j = 2; j >= 0; j--) {
            for (p = x[0]; p < x[0] + 6; p++)
                if (*p == x[pass][j])
                    break;
            out[0][j] += p - x[0];
        }
    CHECK(p == &x[1][0] && out[0][0] == 5);
}

static void starts_that_change(int n, int reset)
{
    COMPARE(, for (int i = 0; i < 3; i++) {
        int e = 2;
        for (int j = e; j < n; j++)
            e += j;
        c[i] = e;
    });
    COMPARE(, for (int i = 0; i < 3; i++) {
        int left = n;
        for (int j = left - 1; j >= 0; j--)
            left -= a[i * n + j] > 0;
        c[i] = left;
    });
    COMPARE(sizes(16, 16, 8), for (int i = 0; i < 9; i++) for (int j = 0; j < 9; j++) {
        int k = 0, sum = 0;
        if (a[400 + i] > 0)
            k = 7;
        int bias = k;
        for (k = 0; k < 16; k++)
            sum += a[i * 16 + k] * b[k * 9 + j];
        c[i * 9 + j] = sum + bias;
    });

    int j, k;
#pragma tile
    for (int i = 0; i < 3; i++) {
        k = 1;
        for (j = k; j < n; j++)
            for (k = 0; k < 2 * n; k++)
                c[i * n + j] += k;
    }
    CHECK(j == n && k == 2 * n);
#pragma tile
    for (int i = 0; i < 3; i++) {
        int run = 0;
        for (j = 0; j < n; j++) {
            if (reset)
                run = 0;
            run++;
        }
        for (k = 0; k < run; k++)
            c[i] += k;
    }
    CHECK(k == (reset ? 1 : n));
}

int main(void)
{
    wrapping(5, 250, 4);
    wrapping(0, 3, 7);
    unsigned_bounds(4, 0, SIZE_MAX, LONG_MIN);
    unsigned_bounds(7, 2, 5, 2);
    bounds_in_memory();
    last_values();
    starts_that_change(150, 0);
    starts_that_change(41, 1);
    return finish();
}
