/* Uses each part of the runtime's interface that a stored object depends on. */
#include <stdio.h>

#pragma omp declare target
int offset = 3;
#pragma omp end declare target

long total(int n, const int *values)
{
    long sum = 0;
    #pragma omp target data map(to: values[0:n])
    {
        #pragma omp target teams distribute parallel for reduction(+: sum) nowait depend(out: sum)
        for (int i = 0; i < n; i++)
            sum += values[i] + offset;
        #pragma omp taskwait
    }
    return sum;
}

void product(int n, const _Float16 *a, const _Float16 *b, float *c)
{
    #pragma tile autotune(i in {64}, j in {64}, split in {0, 1})
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int check(void)
{
    enum { N = 21 };
    static int values[N];
    static _Float16 a[N * N], b[N * N];
    static float c[N * N];
    for (int i = 0; i < N * N; i++)
        a[i] = i / N, b[i] = i % N, values[i % N] = i % N;
    product(N, a, b, c);
    int wrong = total(N, values) != N * (N - 1) / 2 + 3 * N;
    for (int i = 0; i < N * N; i++)
        wrong += c[i] != N * (i / N) * (i % N);
    puts(wrong ? "failed" : "ok");
    return wrong;
}
