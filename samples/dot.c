/* The inner product of two vectors: a reduction over all the threads of the GPU. */
#include <omp.h>
#include <stdio.h>

double dot(int n, const double *x, const double *y)
{
    double sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum) map(to: x[0:n], y[0:n])
    for (int i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

int main(void)
{
    enum { N = 100000 };
    static double x[N], y[N];
    for (int i = 0; i < N; i++) {
        x[i] = i;
        y[i] = 2;
    }

    /* Every partial sum is an integer below 2^53, so the order of the additions cannot show. */
    double got = dot(N, x, y), want = (double)N * (N - 1);

    if (got != want) {
        printf("dot: the product is %.17g, not %.17g\n", got, want);
        return 1;
    }
    printf("dot: %d products ran on the %s\nok\n", N,
           omp_get_num_devices() > 0 ? "device" : "host");
    return 0;
}
