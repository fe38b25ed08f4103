/* test: flags="--offload-arch=sm_90 -lm" env="OMP2PTX_SIM=check,arch=sm_90"
         kernels="scaled_l\d+_tensor rounded_l\d+_factor masked_l\d+_factor convolve_l\d+_tensor" */
#include "products.h"

#define SMALL sizes(64, 64)

/* As reference BLAS has it, with the scale inside and counters declared outside. */
static void scaled(int m, int n, int depth, double alpha)
{
    ARRAY(double, a, m * depth, 0) ARRAY(double, b, depth * n, 0) ARRAY(double, c, m * n, 0)
    int i, j, k;
    COMPARE(SMALL, for (i = 1; i < m; i++) {
        double weight = alpha * a[i];
        for (j = 0; j < n; j++)
            c[i * n + j] *= 3;
        for (k = 2; k <= depth - 1; k++)
            for (j = 0; j < n; j++)
                c[i * n + j] += weight * a[i * depth + k] * b[k * n + j];
    });
}

/* The factor is rounded to 16 bits, though tensor cores get it as a double. */
static void rounded(int m, int n, int depth, _Float16 scale)
{
    ARRAY(_Float16, a, m * depth, 0) ARRAY(double, b, depth * n, 0) ARRAY(double, c, m * n, 0)
    COMPARE(SMALL, for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        double sum = 0;
        for (int k = 0; k < depth; k++) {
            _Float16 factor = a[i * depth + k] * scale;
            sum += factor * b[j * depth + k];
        }
        c[i * n + j] = sum;
    });
}

static int8_t clipped(int x) { return x < -2 ? -2 : x > 2 ? 2 : x; }

static void masked(int m, int n, int depth)
{
    ARRAY(uint8_t, a, m * depth, 0) ARRAY(int, b, depth * n, 0) ARRAY(int, c, m * n, 0)
    COMPARE(SMALL, for (int i = 0; i < m; i++) for (int j = 0; j < n; j++)
        for (int k = 0; k < depth; k++)
            c[i * n + j] += (_Bool)(a[i * depth + k] - 203) * clipped(b[k * n + j] + (k > j)););
}

/* Rows of `a` overlap, and it depends on six loops, of which three fold. */
static void convolve(int m, int n, int depth)
{
    ARRAY(_Float16, a, 2 * 3 * (m + 2) * depth, 0) ARRAY(_Float16, b, 2 * 3 * depth * n, 0)
    ARRAY(float, c, 2 * 2 * m * n, 0)
    COMPARE(sizes(1, 1, 64, 64), for (int s = 0; s < 2; s++) for (int y = 0; y < 2; y++)
        for (int x = 1; x <= m; x++) for (int out = 0; out < n; out++) {
            float sum = 0;
            for (int dy = 0; dy < 2; dy++) for (int dx = -1; dx <= 1; dx++)
                for (int in = 0; in < depth; in++)
                    sum = fmaf(a[((s * 3 + y + dy) * (m + 2) + x + dx) * depth + in],
                               b[((dy * 3 + dx + 1) * depth + in) * n + out], sum);
            c[((s * 2 + y) * m + x - 1) * n + out] = sum;
        });
}

int main(void)
{
    scaled(35, 70, 40, 0.5);
    rounded(20, 33, 17, 1.333f16);
    masked(66, 20, 130);
    convolve(40, 24, 16);
    return finish();
}
