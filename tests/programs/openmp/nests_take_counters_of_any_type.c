/* A nest may have more iterations than any of its counters could count, and unsigned ones may
 * have dependences. */
#include <stddef.h>
#include <stdint.h>

#include "expect.h"

static void add_grid(short side, long *count)
{
#pragma omp for collapse(2) reduction(+: count[0:1])
    for (short i = 0; i < side; i++)
        for (short j = 0; j < side; j++)
            *count += 1;
}

int main(int argc, char **argv)
{
    short side = 299 + argc;
    long count = 0;
#pragma omp target teams distribute parallel for collapse(2) reduction(+: count)
    for (short i = 0; i < side; i++)
        for (short j = 0; j < side; j++)
            count++;
    EXPECT(count, 90000);

    uint8_t x, y, z, edge = 19 + argc;
    count = 0;
#pragma omp target parallel reduction(+: count)
#pragma omp for collapse(3) lastprivate(x, y, z)
    for (x = 0; x < edge; x++)
        for (y = edge; y > 0; y--)
            for (z = 0; z < edge; z += 2)
                count += x + y;
    EXPECT(count, 4000 * 20);

    count = 0;
#pragma omp target teams loop collapse(2) reduction(+: count)
    for (int8_t i = -edge; i < edge; i++)
        for (int8_t j = -edge; j < edge; j++)
            count++;
    EXPECT(count, 1600);

    count = 0;
#pragma omp target parallel map(count)
    add_grid(side, &count);
    EXPECT(count, 90000);

    int paths[20][20];
#pragma omp target parallel for collapse(2) ordered(2)
    for (uint8_t i = 0; i < edge; i++)
        for (uint8_t j = 0; j < edge; j++) {
#pragma omp ordered depend(sink: i - 1, j) depend(sink: i, j - 1)
            paths[i][j] = i && j ? (paths[i - 1][j] + paths[i][j - 1]) % 1000 : 1;
#pragma omp ordered depend(source)
        }
    EXPECT(paths[19][19], 800);

    size_t row = 7, column = 7;
#pragma omp target parallel
#pragma omp for ordered(2) schedule(dynamic)
    for (row = 0; row < edge; row++)
        for (column = 0; column < edge; column++) {
#pragma omp ordered depend(sink: row - 1, column)
            paths[row][column] = row ? paths[row - 1][column] + 2 : (int)column;
#pragma omp ordered depend(source)
        }
    EXPECT(paths[19][19], 19 * 3);

    count = 0;
#pragma omp target map(count, row, column)
#pragma omp loop collapse(2) bind(thread)
    for (row = 0; row < 5; row++)
        for (column = 0; column < row; column++)
            count++;
    EXPECT(count * 100 + row * 10 + column, 1054);
    return finish();
}
