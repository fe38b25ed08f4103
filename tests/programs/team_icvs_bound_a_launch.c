/* omp_set_num_teams and omp_set_teams_thread_limit bound a region that has no clauses, and the
   default device can be the host. */
#include <assert.h>
#include <omp.h>
#include <stdio.h>

int main(void)
{
    int teams = 0, threads = 0, on_host = 0;
    omp_set_num_teams(3);
    omp_set_teams_thread_limit(40);
#pragma omp target teams distribute parallel for reduction(max : teams, threads)
    for (int i = 0; i < 10000; i++) {
        teams = omp_get_num_teams();
        threads = omp_get_num_threads();
    }
    assert(teams >= 1 && teams <= 3 && threads >= 1 && threads <= 40);

    omp_set_default_device(omp_initial_device);
#pragma omp target map(from : on_host)
    on_host = omp_is_initial_device();
    assert(on_host);
    puts("ok");
}
