/* A matrix product. The compiler sees from the subscripts that rows of `a` and columns of `b` are
 * reused, and stages them in shared memory; `omp2ptx --explain` shows how. */
#include <stdio.h>

void sgemm(int m, int n, int depth, const float *a, const float *b, float *c)
{
#pragma tile
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < depth; k++)
                sum += a[i * depth + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
    }
}

int main(void)
{
    enum { M = 50, N = 72, DEPTH = 36 };
    static float a[M * DEPTH], b[DEPTH * N], c[M * N];
    for (int i = 0; i < M * DEPTH; i++)
        a[i] = (float)(i / DEPTH);
    for (int i = 0; i < DEPTH * N; i++)
        b[i] = (float)(i % N);

    sgemm(M, N, DEPTH, a, b, c);

    for (int i = 0; i < M * N; i++) {
        if (c[i] != (float)(DEPTH * (i / N) * (i % N))) {
            printf("sgemm: c[%d] is %g\n", i, c[i]);
            return 1;
        }
    }
    printf("sgemm: %d x %d x %d\nok\n", M, N, DEPTH);
    return 0;
}
