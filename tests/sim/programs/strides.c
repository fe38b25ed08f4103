/* Two warps that read with two strides, and branch two ways. */
#include <stdio.h>

int main(void)
{
    static float a[64 * 32], near[64], far[64];
#pragma omp target teams loop thread_limit(64) map(to: a) map(from: near, far)
    for (int i = 0; i < 64; i++) {
        near[i] = a[i];
        if (i % 4 == 0)
            far[i] = a[32 * i];
    }
    puts("ok");
    return 0;
}
