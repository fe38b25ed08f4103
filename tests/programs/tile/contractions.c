/* Products in any loop order and layout, with any code before, in and after the inner loop. */
#include "compare.h"

static void nests(int m, int n, int depth, int shift)
{
    const float *x = a + shift, *y = b;
    COMPARE(, for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        float sum = b[j];
        for (int k = 0; k < depth; k++)
            sum += x[i * depth + k] * y[k * n + j];
        c[i * n + j] = 2 * sum - c[i * n + j] + (i == j ? a[i] : 0);
    });
    COMPARE(sizes(16, 32, 4) stages(1), for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++)
            c[i * (n + 4) + j] = 0;
        for (int k = 0; k < depth; k++) {
            float factor = x[k * m + i];
            for (int j = 0; j < n; j++)
                c[i * (n + 4) + j] += factor * y[j * depth + k];
        }
    });
    COMPARE(, for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        int k;
        for (k = 0; k < depth; k++)
            c[i * n + j] += x[i * depth + k] * y[k * n + j];
        c[i * n + j] += k;
    });
    /* The nearest of several batches of points, and which it is. */
    COMPARE(sizes(1, 16, 16, 1, 8), for (int s = 0; s < 2; s++) for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
        const float *row = x + s + i * depth;
        float best = INFINITY;
        int where = -1;
        for (int p = 0; p < 2; p++)
            for (int k = 0; k < depth; k++) {
                float length = row[k] + y[(k + p) * n + j] + y[k];
                if (length < best)
                    best = length, where = k + p;
            }
        c[(s * n + j) * m + i] = best + 32 * where;
    });
}

int main(void)
{
    nests(1, 1, 1, 0);
    nests(20, 20, 0, 0);
    nests(36, 40, 44, 0);
    nests(37, 19, 23, 1);
    return finish();
}
