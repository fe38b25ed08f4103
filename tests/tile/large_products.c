/* Products that keep every multiprocessor busy for many steps, where a race in a pipeline shows.
 *
 * Their sums are exact, so `c x` must equal `a (b x)` for a random vector `x`. */
#include "products.h"

#define LARGE_PRODUCT(name, type, sum_type, clauses)                                     \
    static void name(int m, int n, int depth)                                            \
    {                                                                                    \
        ARRAY(type, a, m * depth, 0) ARRAY(type, b, depth * n, 0)                        \
        ARRAY(sum_type, c, m * n, 0) ARRAY(long, x, n, 0) ARRAY(long, bx, depth, 0)      \
        PRAGMA(tile clauses)                                                             \
        for (int i = 0; i < m; i++)                                                      \
            for (int j = 0; j < n; j++) {                                                \
                sum_type sum = 0;                                                        \
                for (int k = 0; k < depth; k++)                                          \
                    sum += (sum_type)a[i * depth + k] * b[k * n + j];                    \
                c[i * n + j] = sum;                                                      \
            }                                                                            \
        for (int k = 0; k < depth; k++) {                                                \
            bx[k] = 0;                                                                   \
            for (int j = 0; j < n; j++)                                                  \
                bx[k] += (long)b[k * n + j] * x[j];                                      \
        }                                                                                \
        int wrong = 0;                                                                   \
        for (int i = 0; i < m; i++) {                                                    \
            long difference = 0;                                                         \
            for (int j = 0; j < n; j++)                                                  \
                difference += (long)c[i * n + j] * x[j];                                 \
            for (int k = 0; k < depth; k++)                                              \
                difference -= (long)a[i * depth + k] * bx[k];                            \
            wrong += difference != 0;                                                    \
        }                                                                                \
        if (wrong)                                                                       \
            failures += printf(#name ", %d x %d x %d: %d rows differ\n", m, n, depth, wrong); \
        free(a), free(b), free(c), free(x), free(bx);                                    \
    }

LARGE_PRODUCT(halves, _Float16, float, )
LARGE_PRODUCT(bytes, int8_t, int, )
LARGE_PRODUCT(floats, float, float, precision(tf32))
LARGE_PRODUCT(doubles, double, double, )

int main(void)
{
    static const int sizes[][3] = {{4096, 4096, 2048}, {1000, 1000, 1000}, {128, 1024, 8192}};
    for (int s = 0; s < 3; s++) {
        int m = sizes[s][0], n = sizes[s][1], depth = sizes[s][2];
        halves(m, n, depth), bytes(m, n, depth), floats(m, n, depth), doubles(m, n, depth);
    }
    return finish();
}
