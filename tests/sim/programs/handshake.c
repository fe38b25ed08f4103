/* Two regions that can end only if they run at the same time. */
#include <omp.h>
#include <stdio.h>

static void signal_and_wait(int *flags, int own)
{
    int seen = 0;
#pragma omp atomic write
    flags[own] = 1;
    while (!seen) {
#pragma omp atomic read
        seen = flags[1 - own];
    }
}

int main(void)
{
    int zeros[2] = {0, 0}, *flags = omp_target_alloc(sizeof zeros, 0);
    omp_target_memcpy(flags, zeros, sizeof zeros, 0, 0, 0, omp_get_initial_device());
    for (int own = 0; own < 2; own++) {
#pragma omp target nowait is_device_ptr(flags)
        signal_and_wait(flags, own);
    }
#pragma omp taskwait
    puts("ok");
    return 0;
}
