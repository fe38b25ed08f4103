/* Other ways to write a nest. Each has a part of the splitting to itself. */
#include <math.h>
#include <stddef.h>

#define SIGNATURE (int m, int n, float *x, float *y)

/* Two values pass along a chain, and blocks go backwards and in steps. */
void nearest(int m, int n, const float x[m][n], float y[m][n])
{
#pragma tile
    for (int i = m - 1; i >= 0; i--)
        for (int j = 1; j < n; j += 2) {
            float least = INFINITY;
            int where = -1;
            for (int k = 0; k < n; k++)
                if (fabsf(x[i][k] - y[i][j]) < least)
                    least = fabsf(x[i][k] - y[i][j]), where = k;
            y[i][j] = least;
            y[i][j - 1] = where;
        }
}

/* The outer loop accumulates, and its counter is declared outside. */
void column_sums SIGNATURE
{
    int i;
#pragma tile
    for (i = 0; i < m; i++)
        for (unsigned j = 0; j < n; j++)
            y[j] += x[i * n + j];
}

/* The loop that is cut has a bound that moves with a sequential one, which goes in steps. */
void wedge SIGNATURE
{
#pragma tile
    for (int i = n - 1; i > 0; i -= 3)
        for (int j = 0; j <= i; j++)
            y[j] = y[j] / 2 + x[j];
}

/* Nothing is parallel across blocks, so there is one chain. */
void total SIGNATURE
{
#pragma tile
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            y[0] += x[i * n + j];
}

/* It ignores the arrays' shapes, and writes both. */
void exchange SIGNATURE
{
    const size_t count = (size_t)m * n;
#pragma tile
    for (size_t p = 0; p < count; p++) {
        float old = x[p];
        x[p] = y[p] + p;
        y[p] = old;
    }
}

static int clamp(int value, int most)
{
    return value < 0 ? 0 : value > most ? most : value;
}

/* Neither array's subscripts are linear, so both go as slabs. */
void clamped SIGNATURE
{
    static const float weight[] = {1, 2, 4};
#pragma tile
    for (int i = 0; i < m; i++)
        for (int j = 0; j <= i && j < n; j++)
            for (int d = -1; d <= 1; d++)
                y[i * n + j] += weight[d + 1] * x[clamp(i + d, m - 1) * n + j];
}

/* It writes as it accumulates, over a triangle, where the data allows. */
void running_sums SIGNATURE
{
#pragma tile
    for (int i = 0; i < m; i++) {
        float sum = 0;
        for (int j = i; j < n; j++)
            if ((sum += x[i * n + j]) > 1)
                y[i * n + j] = sum;
    }
}

/* The arrays are compared, and the counter goes down in its test. */
void countdown SIGNATURE
{
#pragma tile
    for (size_t i = m * n; i-- > 0;)
        y[i] = x[i] + (x != y);
}
