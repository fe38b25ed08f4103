/* Loop headers that host compilers get wrong, and so must be rewritten for a run on the host. */
#include <omp.h>
#include <stdint.h>

#include "expect.h"

static int global[100];

#define OMP(...) _Pragma(#__VA_ARGS__)
#define COMPARE(directive, ...)                                   \
    do {                                                          \
        long got = 0, want = 0;                                   \
        __VA_ARGS__ want += 1 + 1000 * (long)i;                   \
        OMP(omp target directive reduction(+: got))               \
        __VA_ARGS__ got += 1 + 1000 * (long)i;                    \
        EXPECT(got, want);                                        \
    } while (0)

static void counters(unsigned n, int negative)
{
    enum axis { X, Y, Z, AXES };
    size_t stride = n / 100;
    COMPARE(teams distribute parallel for schedule(dynamic), for (unsigned i = n; i > 0; i--));
    COMPARE(parallel for schedule(guided), for (size_t i = n; i >= stride; i -= stride));
    COMPARE(teams loop, for (size_t i = n - 1; i != (size_t)-1; i--));
    COMPARE(teams loop, for (unsigned short i = 0; i < 65000; i += 1000));
    COMPARE(simd, for (signed char i = -100; i < 100; i++));
    COMPARE(parallel for schedule(static, 16), for (short i = 32000; i < 32767; i++));
    COMPARE(teams loop, for (unsigned char i = 0; i < negative; i++));
    COMPARE(teams loop collapse(2), for (int j = 0; j < 5; j++) for (enum axis i = X; i < AXES; i++));
    COMPARE(teams loop collapse(2), for (int j = 0; j < 5; j++) for (uint8_t i = n; i != 4; i++));
}

static void last_values(uint8_t first, int width)
{
    int i = -1, j = -1, k = -1, cells[10][width], (*row)[width], count = 0, sums[256];
    uint8_t c;
#pragma omp target parallel loop map(i)
    for (i = 0; i < 7; i++)
        cells[i][0] = 0;
#pragma omp target simd collapse(2) map(j)
    for (int r = 0; r < 10; r++)
        for (j = 0; j <= r; j++)
            cells[r][j] = 0;
#pragma omp target teams distribute parallel for simd map(k)
    for (k = 0; k < 9; k++)
        cells[k][0] = 0;
    EXPECT(i * 10000 + j * 100 + k, 71009);
#pragma omp target teams distribute parallel for
    for (row = cells; row < cells + 10; row++)
        (*row)[1] = 5;
    EXPECT(cells[9][1], 5);
#pragma omp target parallel for lastprivate(c) reduction(+: count)
    for (c = first; c != 4; c++)
        count++;
    EXPECT(count * 10 + c, 94);
#pragma omp target parallel for reduction(inscan, +: count)
    for (c = first; c != 4; c++) {
        count++;
#pragma omp scan inclusive(count)
        sums[c] = count;
    }
    EXPECT(sums[3], 18);
}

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
    counters(299 + argc, -2 - argc);
    last_values(first, 9 + argc);
    return finish();
}
