/* Runs one kernel REPEATS times, and prints the least time that it took, in seconds.
 *
 *     simulator KERNEL REPEATS
 */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1 << 20, SIDE = 128 };

static float a[N], b[N], c[N];

static int vecadd(void)
{
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
        c[i] = a[i] + b[i];
#pragma omp target update from(c[N - 1:1])
    return c[N - 1] == 3;
}

static int matmul(void)
{
#pragma omp target teams distribute parallel for collapse(2)
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) {
            float sum = 0;
            for (int k = 0; k < SIDE; k++)
                sum += a[i * SIDE + k] * b[k * SIDE + j];
            c[i * SIDE + j] = sum;
        }
#pragma omp target update from(c[0:1])
    return c[0] == 2 * SIDE;
}

static int dot(void)
{
    float sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum)
    for (int i = 0; i < N; i++)
        sum += a[i] * b[i];
    return sum == 2 * N;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int (*kernel)(void) =
        !strcmp(argv[1], "vecadd") ? vecadd : !strcmp(argv[1], "dot") ? dot : matmul;
    for (int i = 0; i < N; i++) {
        a[i] = 1;
        b[i] = 2;
    }
#pragma omp target enter data map(to: a, b) map(alloc: c)
    double least = 1e9;
    for (int repeat = atoi(argv[2]); repeat > 0; repeat--) {
        double start = omp_get_wtime();
        if (!kernel())
            return 1;
        double elapsed = omp_get_wtime() - start;
        least = elapsed < least ? elapsed : least;
    }
    printf("%.9f\n", least);
    return 0;
}
