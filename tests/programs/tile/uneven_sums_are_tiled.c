/* test: flags="--offload-arch=sm_90 -lm" env="OMP2PTX_SIM=check,arch=sm_90"
         kernels="lower_l\d+_contraction strictly_upper_l\d+_contraction gate_l\d+_contraction
                  padded_l\d+_contraction sparse_l\d+_contraction backwards_l\d+_tensor
                  channels_l\d+_tensor counted_l\d+_contraction" */
#include "products.h"

/* The other triangle of `a` must not reach the sums. */
static void lower(int m, int n)
{
    int depth = m;
    ARRAY(float, a, m * m, 0) ARRAY(float, b, m * n, 0) ARRAY(float, c, m * n, 0)
    for (int i = 0; i < m; i++)
        for (int k = i + 1; k < m; k++)
            a[i * m + k] = NAN;
    COMPARE(sizes(16, 16, 4), for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        float sum = 1;
        for (int k = 0; k <= i; k++)
            sum += a[i * m + k] * b[k * n + j];
        c[i * n + j] = sum;
    });
}

/* No step touches the last row of `c`, which does not exist. */
static void strictly_upper(int m, int n)
{
    int depth = m, i, j, k;
    ARRAY(int, a, m * m, 0) ARRAY(int, b, m * n, 0) ARRAY(int, c, (m - 1) * n, 0)
    COMPARE(sizes(16, 8, 16) stages(3), for (i = 0; i < m; i++) for (k = i + 1; k < m; k++)
        for (j = 0; j < n; j++)
            c[i * n + j] += a[i * m + k] * b[k * n + j];);
}

/* `weight` changes in the steps that a row sits out. */
static void weighted(int m, int n)
{
    int depth = m;
    ARRAY(int, a, m * m, 0) ARRAY(int, b, m * n, 0) ARRAY(int, c, m * n, 0)
    COMPARE(, for (int j = 0; j < n; j++) {
        int weight = 0;
        for (int k = 0; k < m; k++) {
            weight++;
            for (int i = 0; i <= k; i++)
                c[i * n + j] += weight * a[i * m + k] * b[k * n + j];
        }
    });
}

/* Two sums with one counter, and a loop that is no sum between them. */
static void gate(int m, int n, int depth)
{
    int i, j, k;
    ARRAY(int, a, m * (depth + n), 0) ARRAY(int, b, (depth + n) * n, 0) ARRAY(int, c, m * n, 0)
    COMPARE(sizes(16, 16), for (i = 0; i < m; i++) for (j = 0; j < n; j++) {
        int sum = 0;
        for (k = 0; k < depth; k++)
            sum += a[i * depth + k] * b[k * n + j];
        int first = sum;
        for (k = 0; k < depth; k++)
            sum = sum / 2 + k;
        for (k = 0; k != n; k++)
            sum -= a[m * depth + i * n + k] * b[(depth + k) * n + j];
        c[i * n + j] = 3 * first + sum;
    });
}

/* `p` is a count in the sum, and a loop's counter after it. */
static void counted(int m, int n, int depth)
{
    ARRAY(int, a, m * depth, 0) ARRAY(int, b, depth * n, 0) ARRAY(int, c, m * n, 0)
    COMPARE(sizes(16, 16), for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        int p = 0;
        for (int k = 0; k < depth; k++)
            p += a[i * depth + k] * b[k * n + j] > 3;
        int found = p;
        for (p = 0; p < 3; p++)
            found += found / 2;
        c[i * n + j] = found;
    });
}

/* An access that never happens says nothing of where `a` ends. */
static void hankel(int m, int n)
{
    int depth = m;
    ARRAY(int, a, m, 0) ARRAY(int, b, m * n, 0) ARRAY(int, c, m * n, 0)
#pragma omp target data map(to: a[0:m])
    COMPARE(sizes(16, 16) map(to: a[0:0]), for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        int sum = 0;
        for (int k = 0; k < m - i; k++)
            sum += a[i + k] * b[k * n + j];
        c[i * n + j] = sum > 99999 ? a[i + m] : sum;
    });
}

static void aligned_by_a_guard(int m, int n, int depth)
{
    ARRAY(int, a, m * depth, 0) ARRAY(int, b, 4 * depth * n, 0) ARRAY(int, c, m * n, 0)
    COMPARE(sizes(16, 16), for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        int sum = 0;
        for (int k = 0; k < 4 * depth; k++)
            if (k % 4 == 0)
                sum += *(int *)((char *)a + i * depth * 4 + k) * b[k * n + j];
        c[i * n + j] = sum;
    });
}

static void padded(int m, int n, int depth)
{
    ARRAY(float, a, depth * 3 * n, 0) ARRAY(float, b, m * depth * 9, 0) ARRAY(float, c, m * 3 * n, 0)
    COMPARE(sizes(16, 1, 16), for (int i = 0; i < m; i++) for (int y = 0; y < 3; y++)
        for (int x = 0; x < n; x++) {
            float sum = 0;
            for (int k = 0; k < depth; k++)
                for (int down = -1; down <= 1; down++) {
                    if (y + down < 0 || y + down >= 3)
                        continue;
                    for (int right = -1; right <= 1; right++)
                        if (x + right >= 0 && x + right < n)
                            sum += a[(k * 3 + y + down) * n + x + right] *
                                   b[(i * depth + k) * 9 + down * 3 + right + 4];
                }
            c[(i * 3 + y) * n + x] = sum;
        });
}

static void sparse(int m, int n, int depth)
{
    ARRAY(float, a, m * depth, 0) ARRAY(float, b, depth * n, 0) ARRAY(float, c, m * n, 0)
    COMPARE(sizes(16, 16), for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        float least = 9;
        for (int k = 0; k < depth; k++)
            if (a[i * depth + k] > 0 && a[i * depth + k] + b[k * n + j] < least)
                least = a[i * depth + k] + b[k * n + j];
        c[i * n + j] = least;
    });
}

static void backwards(int m, int n, int depth)
{
    ARRAY(double, a, m * depth, 0) ARRAY(double, b, depth * n, 0) ARRAY(double, c, m * n, 0)
    COMPARE(sizes(64, 64), for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        double sum = 0;
        for (int k = depth - 1; k >= 0; k--)
            sum += a[i * depth + k] * b[k * n + j];
        for (int round = 0; round < 2; round++)
            sum = 2 * sum + b[round * n + j];
        c[i * n + j] = sum;
    });
}

static void horner(int m, int n, int depth)
{
    ARRAY(unsigned, a, m * depth, 0) ARRAY(unsigned, b, depth * n, 0) ARRAY(unsigned, c, m * n, 0)
    COMPARE(, for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        unsigned value = 0;
        for (int k = depth - 1; k >= 0; k--)
            value = value * a[i * depth + k] + b[k * n + j];
        c[i * n + j] = value;
    });
}

/* The long loop is not the innermost. */
static void channels(int m, int n, int depth)
{
    ARRAY(_Float16, a, m * depth * 3, 0) ARRAY(_Float16, b, depth * (n + 2), 0)
    ARRAY(float, c, m * n, 0)
    COMPARE(sizes(64, 64), for (int i = 0; i < m; i++) for (int j = 0; j < n; j++)
        for (int k = 0; k < depth; k++)
            for (int tap = 0; tap < 3; tap++)
                c[i * n + j] += a[(i * depth + k) * 3 + tap] * b[k * (n + 2) + j + tap];);
}

int main(void)
{
    lower(52, 20), lower(37, 19), lower(1, 16);
    strictly_upper(41, 16), strictly_upper(18, 17);
    weighted(20, 18);
    gate(20, 24, 12), gate(17, 19, 9), gate(16, 16, 0);
    counted(17, 18, 12);
    hankel(20, 16);
    aligned_by_a_guard(16, 16, 5);
    padded(18, 21, 10);
    sparse(20, 36, 19);
    backwards(70, 20, 21);
    horner(17, 18, 10);
    channels(20, 70, 18);
    return finish();
}
