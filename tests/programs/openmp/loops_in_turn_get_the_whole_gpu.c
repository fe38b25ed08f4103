/* A region that is a sequence of parallel loops runs each as a flat kernel, unless a value passes
 * between them in a copy that only the region has. The functions named `parts_*` are split so, and
 * those named `whole_*` must not be. */
/* test: flags=-Wno-offload-serial */
#include "expect.h"

enum { N = 700 };

static int a[N], b[N];

static void parts_loops(int n, int *in, int *out)
{
    int i, t = 7;
    long sum = 5;
#pragma omp target map(always, to: in[0:n]) map(from: out[0:n]) map(sum)
    {
        const int last = n - 1;
        int *end = in + last;
#pragma omp loop
        for (i = 0; i <= last; i++)
            in[i] += i; /* which `always` must not undo */
#pragma omp parallel for reduction(+: sum) private(t)
        for (i = 0; i < n; i++) {
            t = end[-i];
            sum += out[i] = t;
        }
#pragma omp loop
        for (int j = 0; j < n; j++)
            out[j] += sum;
    }
    EXPECT(sum, 5 + n * (n - 1) / 2);
    EXPECT(t, 7);
    for (i = 0; i < n; i++)
        EXPECT(out[i], n - 1 - i + sum);
}

static void parts_of_parallel(int n)
{
    int t;
#pragma omp target parallel private(t)
    {
#pragma omp for
        for (int i = 0; i < n; i++)
            t = i, a[i] = t;
#pragma omp for nowait
        for (int i = 0; i < n; i++)
            t = a[n - 1 - i], b[i] = t;
    }
    EXPECT(b[0], n - 1);
}

static void whole_with_a_sum(int n)
{
    int sum = 0;
#pragma omp target firstprivate(sum)
    {
#pragma omp parallel for reduction(+: sum)
        for (int i = 0; i < n; i++)
            sum += 2;
#pragma omp parallel for
        for (int i = 0; i < n; i++)
            b[i] = sum;
    }
    EXPECT(b[n - 1], 2 * n);
}

static void whole_with_a_copy(int n)
{
    int copy[N] = {0};
#pragma omp target firstprivate(copy)
    {
#pragma omp loop
        for (int i = 0; i < n; i++)
            copy[i] = i;
#pragma omp loop
        for (int i = 0; i < n; i++)
            b[i] = copy[n - 1 - i];
    }
    EXPECT(b[0] + copy[1], n - 1);
}

static void whole_with_a_counter(int n)
{
    int i = 0, first = 3;
#pragma omp target map(first)
    {
#pragma omp loop
        for (i = 0; i < n; i++)
            a[i] = 1;
#pragma omp loop
        for (int j = 0; j < n; j++)
            b[j] = i + first;
    }
    EXPECT(b[0], n + 3);
}

/* The name keeps the value that the scalar had before a loop stored to it through a pointer. */
static void whole_with_a_name(int n)
{
    int x = 3, *p = &x;
#pragma omp target map(x)
    {
        const int before = x;
#pragma omp loop
        for (int i = 0; i < 1; i++)
            p[i] = 9;
#pragma omp loop
        for (int j = 0; j < n; j++)
            b[j] = before;
    }
    EXPECT(b[0], 3);
}

int main(void)
{
    parts_loops(N, a, b);
    parts_of_parallel(N);
    whole_with_a_sum(N);
    whole_with_a_copy(N);
    whole_with_a_counter(N);
    whole_with_a_name(N);
    return finish();
}
