/* Under `requires unified_address`, what omp_target_alloc gives for the host needs no map. */
#include "expect.h"

#pragma omp requires unified_address

int main(void)
{
    int host = omp_get_initial_device(), *cells = omp_target_alloc(100 * sizeof *cells, host);
    for (int i = 0; i < 100; i++)
        cells[i] = i;
#pragma omp target teams loop
    for (int i = 0; i < 100; i++)
        cells[i] *= 2;
    EXPECT(cells[99], 198);
    omp_target_free(cells, host);
    return finish();
}
