/* Several locks at once, in the team's own memory, guard its other variables. */
#include <complex.h>
#include <omp.h>

#include "expect.h"

static void count(int size)
{
    int counted[2][3];
    double waves[2];
#pragma omp target teams num_teams(2) thread_limit(96) map(from: counted, waves)
    {
        omp_lock_t locks[3];
        int counts[3] = {0};
        double complex wave = 0;
        for (int k = 0; k < 3; k++)
            omp_init_lock(&locks[k]);
#pragma omp parallel for num_threads(size)
        for (int i = 0; i < 300; i++) {
            if (i % 2)
                omp_set_lock(&locks[i % 3]);
            else
                while (!omp_test_lock(&locks[i % 3]))
                    ;
            counts[i % 3]++;
            omp_unset_lock(&locks[i % 3]);
#pragma omp critical
            wave += 2 * I;
        }
        for (int k = 0; k < 3; k++) {
            counted[omp_get_team_num()][k] = counts[k];
            omp_destroy_lock(&locks[k]);
        }
        waves[omp_get_team_num()] = cimag(wave);
    }
    for (int k = 0; k < 6; k++)
        EXPECT(counted[k / 3][k % 3], 100);
    EXPECT(waves[1], 600);
}

int main(void)
{
    count(96);
    count(37);
    return finish();
}
