/* Offsets and lengths keep all 64 bits. Only the two ends of the array are ever touched. */
#include "expect.h"

int main(void)
{
    size_t n = ((size_t)1 << 32) + 4096, tail = n - 100;
    char *bytes = calloc(n, 1);
    if (!bytes)
        return puts("cannot reserve 4 GiB of addresses"), 1;
    bytes[tail] = 5;
#pragma omp target data map(alloc: bytes[0:n])
    {
#pragma omp target update to(bytes[tail:100])
#pragma omp target teams distribute parallel for
        for (size_t i = tail; i < n; i++) {
            bytes[i] += 2;
            bytes[i - tail] = 1;
        }
#pragma omp target update from(bytes[0:100], bytes[tail:100])
    }
    EXPECT(bytes[99], 1);
    EXPECT(bytes[tail], 7);
    EXPECT(bytes[n - 1], 2);
    free(bytes);
    return finish();
}
