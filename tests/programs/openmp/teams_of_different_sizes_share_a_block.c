/* Parallel regions of one team region have different sizes, so some leave threads idle: whole
 * warps, or the rest of one. Their barriers and reductions involve the team alone. */
#include "expect.h"

enum { TEAMS = 3, FORMS = 7 };

int main(void)
{
    const int sizes[FORMS] = {2, 128, 31, 33, 64, 1, 100};
    int ran[TEAMS][FORMS], sums[TEAMS][FORMS];
#pragma omp target teams distribute num_teams(TEAMS) map(from: ran, sums)
    for (int team = 0; team < TEAMS; team++)
        for (int form = 0; form < FORMS; form++) {
            int cells[128], sum = 0;
#pragma omp parallel num_threads(sizes[form]) reduction(+: sum)
            {
                int me = omp_get_thread_num(), count = omp_get_num_threads();
                for (int round = 1; round <= 3; round++) {
                    cells[me] = round * me;
#pragma omp barrier
                    sum += cells[(me + 1) % count];
#pragma omp single nowait
                    ran[team][form] = count;
#pragma omp barrier
                }
            }
            sums[team][form] = sum;
        }
    for (int team = 0; team < TEAMS; team++)
        for (int form = 0; form < FORMS; form++) {
            EXPECT(ran[team][form], sizes[form]);
            EXPECT(sums[team][form], 3 * sizes[form] * (sizes[form] - 1));
        }
    return finish();
}
