/* test: flags="--offload-arch=sm_90 -lm" env="OMP2PTX_SIM=check,arch=sm_90"
         kernels="update_l\d+_tensor distances_l\d+_contraction band_l\d+_contraction" */
#include "products.h"

/* The lower triangle of a symmetric update, with the folding loop in the middle. */
static void update(int n, int depth, double alpha)
{
    int m = n;
    ARRAY(double, a, n * depth, 0) ARRAY(double, c, n * n, 0)
    COMPARE(sizes(64, 64), for (int i = 0; i < n; i++) {
        for (int j = 0; j <= i; j++)
            c[i * n + j] *= 2;
        for (int k = 0; k < depth; k++)
            for (int j = 0; j <= i; j++)
                c[i * n + j] += alpha * a[i * depth + k] * a[j * depth + k];
    });
}

static void distances(int n, int depth)
{
    int m = n;
    ARRAY(float, a, n * depth, 0) ARRAY(float, c, n * n, 0)
    COMPARE(sizes(16, 16, 4), for (int i = 0; i < n; i++) for (int j = i + 1; j < n; j++) {
        float sum = 0;
        for (int k = 0; k < depth; k++)
            sum += fabsf(a[i * depth + k] - a[j * depth + k]);
        c[i * n + j] = sum;
    });
}

/* Both ends move, and vectors of `c` are cut by them. */
static void band(int m, int width, int depth)
{
    int n = 2 * m + width + 2;
    ARRAY(int, a, m * depth, 0) ARRAY(int, b, depth * n, 0) ARRAY(int, c, m * n, 0)
    COMPARE(sizes(16, 16, 4), for (int i = 0; i < m; i++) for (int j = 2 * i; j < 2 * i + width; j++)
        for (int k = 0; k < depth; k++)
            c[i * n + j] += a[i * depth + k] * b[k * n + j];);
}

int main(void)
{
    update(150, 20, 0.5), update(1, 9, 2);
    distances(50, 9), distances(2, 8), distances(1, 8);
    band(32, 6, 8), band(21, 19, 11), band(20, 0, 8);
    return finish();
}
