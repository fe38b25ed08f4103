/* test: flags="-O0 -fopenmp" */
/* Reductions that gcc's own OpenMP gets wrong, in regions and in the host code beside them. */
#include "expect.h"

#include <stdlib.h>

/* Element `k` of five gets each `i` below 100 that leaves that remainder. */
#define SHARE(k) (950 + 20 * (k))
#define COUNT(element)            \
    for (int i = 0; i < 100; i++) \
    element += i

static void rows_in_regions(int n, int m)
{
    int (*h)[m] = calloc(n, sizeof *h);
#pragma omp target teams distribute parallel for reduction(+: h[:3][:m])
    COUNT(h[2][i % m]);
#pragma omp target teams loop reduction(+: h[:n])
    COUNT(h[2][i % m]);
#pragma omp target map(h[:n])
#pragma omp teams num_teams(2) reduction(+: h[n > 1 ? 1 : 0:2][:])
#pragma omp distribute parallel for reduction(+: h[1:2])
    COUNT(h[2][i % m]);
    EXPECT(h[2][0], 3 * SHARE(0));
    EXPECT(h[2][4], 3 * SHARE(4));
    EXPECT(h[1][4], 0);
    free(h);
}

static void planes_of_an_array(int n, int m)
{
    int h[n][2][m], total = 0;
    __builtin_memset(h, 0, sizeof h);
#pragma omp target parallel num_threads(4) reduction(+: total, h[1:])
#pragma omp for
    for (int i = 0; i < 100; i++)
        total++, h[2][1][i % m] += i;
#pragma omp target parallel for reduction(+: h[2][1:])
    COUNT(h[2][1][i % m]);
#pragma omp target parallel num_threads(2) map(h)
#pragma omp single
#pragma omp taskloop reduction(+: h[2])
    COUNT(h[2][1][i % m]);
    EXPECT(h[2][1][4], 3 * SHARE(4));
    EXPECT(total, 100);
}

static void rows_on_the_host_after_a_region(int n, int m, int h[n][m])
{
#pragma omp target teams distribute parallel for map(from: h[:n])
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            h[i][j] = 1;
#pragma omp parallel for reduction(+: h[:n])
    COUNT(h[2][i % m]);
#pragma omp parallel for simd default(none) shared(m) reduction(+: h[:3])
    COUNT(h[2][i % m]);
    EXPECT(h[2][4], 1 + 2 * SHARE(4));
    EXPECT(h[0][0], 1);
}

static void parts_under_simd(int m)
{
    int line[m], grid[3][5] = {0}, few[5] = {0}, *last = few;
    __builtin_memset(line, 0, sizeof line);
#pragma omp target teams distribute parallel for simd reduction(+: line)
    COUNT(line[i % m]);
#pragma omp target simd reduction(+: line[:m])
    COUNT(line[i % m]);
    EXPECT(line[3], 2 * SHARE(3));
#pragma omp target teams distribute simd reduction(+: grid[1][:m])
    COUNT(grid[1][i % m]);
#pragma omp target parallel for simd reduction(+: grid[1])
    COUNT(grid[1][i % m]);
    EXPECT(grid[1][3], 2 * SHARE(3));
#pragma omp target teams distribute parallel for simd reduction(+: few[2])
    COUNT(few[2]);
#pragma omp target parallel num_threads(2) map(last[:m])
#pragma omp single
#pragma omp taskloop simd reduction(+: last[m - 1])
    COUNT(last[4]);
    EXPECT(few[2], 4950);
    EXPECT(few[4], 4950);
    EXPECT(few[0], 0);
}

int main(void)
{
    int h[3][5];
    rows_in_regions(3, 5);
    planes_of_an_array(3, 5);
    rows_on_the_host_after_a_region(3, 5, h);
    parts_under_simd(5);
    return finish();
}
