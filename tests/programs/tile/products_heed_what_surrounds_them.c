/* test: flags="--offload-arch=sm_90 -lm -Wno-tile-hint" env="OMP2PTX_SIM=check,arch=sm_90"
         kernels="indirectly_l\d+_tensor reread_l\d+_rows" */
#include "products.h"

enum { m = 9, n = 20, depth = 32 };

#define POINTS for (int i = 0; i < m; i++) for (int j = 0; j < n; j++)
#define PRODUCT(t) a[((t) * m + i) * depth + k] * b[k * n + j]
#define ARRAYS ARRAY(double, a, 2 * m * depth, 0) ARRAY(double, b, depth * n, 0) ARRAY(double, c, m * n, 0)

static double b_on_device[depth * n];
#pragma omp declare target to(b_on_device)

/* No kernel gets these arrays' addresses as arguments. */
static void indirectly(void)
{
    ARRAYS
    memcpy(b_on_device, b, sizeof b_on_device);
#pragma omp target update to(b_on_device)
    COMPARE(sizes(64, 64) map(to: a, a[0:m * depth]) map(c, c[0:m * n]),
            POINTS for (int k = 0; k < depth; k++)
                c[i * n + j] += a[i * depth + k] * b_on_device[k * n + j];);
}

static double dot(const double *x, const double *y)
{
    double sum = 0;
    for (int k = 0; k < depth; k++)
        sum += x[k] * y[k * n];
    return sum;
}

/* What stands between two folding loops runs once for the whole inner one. */
static void between(void)
{
    ARRAYS
    COMPARE(, POINTS {
        double sum = 0;
        for (int t = 0; t < 2; t++)
            sum += fabs(dot(a + (t * m + i) * depth, b + j));
        c[i * n + j] = sum;
    });
}

/* Each thread also has to see what the first has stored. */
static void reread(void)
{
    ARRAYS
    COMPARE(sizes(16, 16, 1, 32), POINTS for (int t = 0; t < 2; t++) {
        double old = c[i * n + j];
        for (int k = 0; k < depth; k++)
            c[i * n + j] = fmax(c[i * n + j], old + PRODUCT(t));
    });
}

int main(void)
{
    indirectly(), between(), reread();
    return finish();
}
