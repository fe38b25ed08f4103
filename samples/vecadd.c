/* Adds two vectors. One directive moves the arrays and spreads the loop over the GPU.
 *
 *     omp2ptx samples/vecadd.c && ./a.out
 */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void vecadd(int n, const float *a, const float *b, float *c)
{
#pragma omp target teams distribute parallel for map(to: a[0:n], b[0:n]) map(from: c[0:n])
    for (int i = 0; i < n; i++)
        c[i] = a[i] + b[i];
}

static const char *where_regions_run(void)
{
    int on_host = 1;
#pragma omp target map(from: on_host)
    on_host = omp_is_initial_device();
    if (on_host)
        return "the host";
    const char *chosen = getenv("OMP2PTX_DEVICE");
    return chosen && strcmp(chosen, "sim") == 0 ? "the simulator" : "the GPU";
}

int main(void)
{
    enum { N = 100000 };
    static float a[N], b[N], c[N];
    for (int i = 0; i < N; i++) {
        a[i] = (float)i;
        b[i] = (float)(2 * i);
    }

    vecadd(N, a, b, c);

    for (int i = 0; i < N; i++) {
        if (c[i] != (float)(3 * i)) {
            printf("vecadd: c[%d] is %g, not %d\n", i, c[i], 3 * i);
            return 1;
        }
    }
    printf("vecadd: %d sums ran on %s\nok\n", N, where_regions_run());
    return 0;
}
