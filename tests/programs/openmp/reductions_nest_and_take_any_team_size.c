/* Reductions on teams, parallel, for, sections, scope, simd and loop, stacked or apart. */
#include "expect.h"

static void add_orphaned(int n, long *total)
{
#pragma omp for reduction(+: total[0:1])
    for (int i = 0; i < n; i++)
        *total += i;
}

int main(void)
{
    const int sizes[] = {1, 2, 31, 33, 40, 100};
    for (int s = 0; s < 6; s++) {
        int threads = sizes[s], counted = 0, team = 0, scoped = 0, parts = 10;
        long orphaned = 1, flat = 0;
#pragma omp target parallel num_threads(threads) reduction(+: counted) \
    map(tofrom: orphaned, team, scoped, parts)
        {
            counted++;
#pragma omp masked
            team = omp_get_num_threads();
            add_orphaned(100, &orphaned);
#pragma omp scope reduction(+: scoped)
            scoped += 2;
#pragma omp sections reduction(*: parts)
            {
                parts *= 2;
#pragma omp section
                parts *= 3;
#pragma omp section
                parts *= 5;
            }
        }
        EXPECT(team, threads);
        EXPECT(counted, threads);
        EXPECT(scoped, 2 * threads);
        EXPECT(orphaned, 4951);
        EXPECT(parts, 300);

#pragma omp target map(tofrom: flat)
#pragma omp teams num_teams(3) thread_limit(threads) reduction(+: flat)
#pragma omp distribute parallel for collapse(2) reduction(+: flat)
        for (int i = 0; i < 17; i++)
            for (int j = 0; j < 9; j++)
                flat += i * j;
        EXPECT(flat, 136 * 36);
    }

    long loop = 0, twice = 0, rows = 0;
#pragma omp target teams map(tofrom: loop)
#pragma omp loop reduction(+: loop)
    for (int i = 0; i < 3000; i++)
        loop += i;
    EXPECT(loop, 2999 * 1500);

#pragma omp target teams num_teams(5) map(tofrom: twice)
    {
#pragma omp loop reduction(+: twice)
        for (int i = 0; i < 300; i++)
            twice++;
#pragma omp loop reduction(+: twice)
        for (int i = 0; i < 300; i++)
            twice++;
    }
    EXPECT(twice, 600);

#pragma omp target teams loop reduction(+: rows)
    for (int i = 0; i < 20; i++) {
        long row = 0, lanes = 0;
#pragma omp loop bind(parallel) reduction(+: row)
        for (int j = 0; j < 50; j++)
            row += j;
#pragma omp simd reduction(+: lanes)
        for (int j = 0; j < 4; j++)
            lanes += j;
        rows += row + lanes;
    }
    EXPECT(rows, 20 * (1225 + 6));
    return finish();
}
