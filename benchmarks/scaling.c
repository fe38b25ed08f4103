/* For scaling.py. */
#include <omp.h>
#include <stddef.h>

void sgemm(int m, int n, int depth, float alpha, const float *a, const float *b, float beta,
           float *c)
{
#pragma tile
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            float acc = 0;
            for (int k = 0; k < depth; k++)
                acc += a[i * depth + k] * b[k * n + j];
            c[i * n + j] = alpha * acc + beta * c[i * n + j];
        }
}

/* For good. */
int take_memory(size_t size)
{
    return omp_target_alloc(size, 0) != NULL;
}
