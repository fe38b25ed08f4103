/* Loop headers that host compilers get wrong, and so must be rewritten for a run on the host. */
#include <omp.h>
#include <stdint.h>

#include "expect.h"

static int global[100];

int main(int argc, char **argv)
{
    int n = 50 + argc, local[100] = {0}, *q, sum = 0, count = 0;
    struct { int cells[100]; } box = {{0}};
#pragma omp target teams distribute parallel for
    for (int *p = local; (p) < local + n; p++)
        *p += 1;
#pragma omp target teams loop
    for (int *p = &global[n]; &global[0] < p; p--)
        *p += 2;
#pragma omp target teams
#pragma omp distribute parallel for simd
    for (q = box.cells; q != box.cells + sizeof box.cells / sizeof(int); q = q + 1)
        *q += 4;
    for (int i = 0; i < 100; i++)
        sum += local[i] + global[i] + box.cells[i];
    EXPECT(sum, 51 + 102 + 400);

    uint8_t first = 250 + argc, last = 4;
    sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum, count)
    for (uint8_t c = first; c != last; c++) {
        count++;
        if (c == 2)
            continue;
        sum += c;
    }
    EXPECT(count, 9);
    EXPECT(sum, 253 * 5 + 4);
    count = 0;
#pragma omp target parallel reduction(+: count)
#pragma omp for
    for (unsigned short s = last;
         65530 != s; --s)
        count += omp_get_num_threads() > 0;
    EXPECT(count, 10);
#pragma omp target teams loop reduction(+: count)
    for (signed char s = -last; s != last; s++)
        count += s;
    EXPECT(count, 6);
    uint8_t seen[9] = {0};
    count = 0;
#pragma omp target parallel for ordered map(count, seen)
    for (uint8_t c = first; c != last; c++) {
#pragma omp ordered
        seen[count++] = c;
    }
    EXPECT(count, 9);
    EXPECT(seen[4] - seen[5], 255);
    count = 0;
#pragma omp target teams distribute parallel for collapse(2) reduction(+: count)
    for (uint8_t c = last; c != first; c++)
        for (uint8_t d = last; d != 1; d--)
            count++;
    EXPECT(count, 247 * 3);
    return finish();
}
