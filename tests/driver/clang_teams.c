/* Leagues of teams, alone and inside a parallel region. Under clang the stubs run those of the host. */
#include <assert.h>
#include <omp.h>
#include <stdio.h>

static void leagues(int n)
{
    long sum = 0;
    int teams = 0, threads = 0, last = -1, owner[10];
#pragma omp target teams distribute parallel for reduction(+: sum)
    for (int i = 0; i < n; i++)
        sum += i;
    assert(sum == n * (n - 1) / 2);

#pragma omp target teams num_teams(5) thread_limit(3) reduction(+: teams) reduction(max: threads)
#pragma omp parallel num_threads(8) reduction(+: teams) reduction(max: threads)
    {
        teams += omp_get_thread_num() == omp_get_num_threads() - 1 ? omp_get_team_num() + 1 : 0;
        threads = omp_get_num_threads();
    }
    assert(teams == 15 && threads >= 1 && threads <= 3);

#pragma omp target teams distribute parallel for num_teams(3) dist_schedule(static, 2) map(owner)
    for (int i = 0; i < 10; i++)
        owner[i] = omp_get_team_num() + 10 * omp_get_num_teams();
    for (int i = 0; i < 10; i++)
        assert(owner[i] == 30 + i / 2 % 3);

#pragma omp target teams distribute num_teams(7) reduction(+: sum) lastprivate(last) map(last)
    for (unsigned long i = 0; i < (unsigned long)n; i++)
        sum -= last = (int)i;
    assert(sum == 0 && last == n - 1);
    assert(omp_get_num_teams() == 1 && omp_get_default_device() == 0);
}

int main(void)
{
    leagues(100);
#pragma omp parallel num_threads(3)
    {
        leagues(3 + omp_get_thread_num());
#pragma omp parallel num_threads(1)
        leagues(15);
    }
    leagues(8);
    puts("ok");
}
