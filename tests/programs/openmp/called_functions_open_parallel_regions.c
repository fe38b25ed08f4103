/* A function may fork wherever it is called from: through a pointer, recursively, or inside a
 * parallel region, where its team has one thread. Its locals are shared with that team. */
#include "expect.h"

static void fill(int *cells, int n, int base)
{
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        cells[i] = base + i;
}

static long sum_of(int n, int base)
{
    int few[20], many[700], varying[n];
    long sum = 0;
    fill(few, 20, base), fill(many, 700, base), fill(varying, n, base);
#pragma omp parallel num_threads(35) reduction(+: sum)
    {
        int mine;
#pragma omp single copyprivate(mine)
        mine = few[3] + many[699];
#pragma omp for
        for (int i = 0; i < n; i++)
            sum += varying[i] + mine;
    }
    return sum;
}

static long descend(int depth)
{
    long here = 0;
#pragma omp parallel for reduction(+: here)
    for (int i = 0; i < 10; i++)
        here += depth;
    return depth ? descend(depth - 1) + here : 0;
}

static long wanted(int n, int base) { return (long)n * (3 * base + 702) + n * (n - 1) / 2; }

int main(void)
{
    long by_team[5], by_thread[5], deep = 0;
#pragma omp target teams distribute num_teams(2) map(from: by_team)
    for (int i = 0; i < 5; i++) {
        long (*volatile function)(int, int) = sum_of;
        by_team[i] = function(150 + i, i);
    }
#pragma omp target teams distribute parallel for map(from: by_thread)
    for (int i = 0; i < 5; i++)
        by_thread[i] = sum_of(150 + i, i);
    for (int i = 0; i < 5; i++) {
        EXPECT(by_team[i], wanted(150 + i, i));
        EXPECT(by_thread[i], wanted(150 + i, i));
    }
#pragma omp target map(from: deep)
    deep = descend(6);
    EXPECT(deep, 210);

    int facts[7] = {0};
#pragma omp target
    {
        int large[9000]; /* more than shared memory has room for */
        fill(large, 9000, 1);
        facts[0] = large[8999] + omp_in_parallel();
        omp_set_num_threads(3);
#pragma omp parallel
        if (omp_get_thread_num() == 2) {
            facts[1] = omp_get_num_threads();
#pragma omp parallel num_threads(1)
            {
                facts[2] = omp_get_level(), facts[3] = omp_get_active_level();
                facts[4] = omp_get_ancestor_thread_num(1), facts[5] = omp_get_team_size(1);
                facts[6] = omp_get_thread_num() + omp_get_num_threads();
            }
        }
    }
    const int want[7] = {9000, 3, 2, 1, 2, 3, 1};
    for (int k = 0; k < 7; k++)
        EXPECT(facts[k], want[k]);
    return finish();
}
