/* test: devices=sim,cuda */
/* Two regions from serial code each wait to see the other running, and then for the host. Run one
 * after the other, or before the host went on, they would time out. */
#include "expect.h"

static int await(int *flag)
{
    for (double start = omp_get_wtime(); omp_get_wtime() - start < 20;) {
        int seen;
#pragma omp atomic read seq_cst
        seen = *flag;
        if (seen)
            return 1;
    }
    return 0;
}

int main(void)
{
    int flags[3] = {0}, met[2] = {0};
#pragma omp target data map(to: flags)
    {
        /* The first pass loads both kernels, which a running one could hold up. */
        for (int waits = 0; waits < 2; waits++) {
            for (int me = 0; me < 2; me++) {
#pragma omp target nowait map(from: met[me:1])
                if (waits) {
#pragma omp atomic write seq_cst
                    flags[me] = 1;
                    met[me] = await(&flags[1 - me]) && await(&flags[2]);
                } else {
                    met[me] = 0;
                }
            }
#pragma omp target
            {
#pragma omp atomic write seq_cst
                flags[2] = waits;
            }
#pragma omp taskwait
        }
    }
    EXPECT(met[0] + met[1], 2);
    return finish();
}
