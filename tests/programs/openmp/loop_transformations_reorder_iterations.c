/* tile, reverse, interchange and unroll give their order on the device and in host code. */
#include "expect.h"

int main(void)
{
    int tiled[5][3], swapped[2][3], reversed[4], shared[7][5] = {{0}}, on_host[3], i, step = 0;
#pragma omp target map(from: tiled, swapped, reversed)
    {
        int count = 0;
#pragma omp tile sizes(2, 2)
        for (int r = 0; r < 5; r++)
            for (int c = 0; c < 3; c++)
                tiled[r][c] = count++;
        count = 0;
#pragma omp interchange
        for (int r = 0; r < 2; r++) {
            for (int c = 0; c < 3; c++) {
                swapped[r][c] = count++;
            }
        }
        count = 0;
#pragma omp reverse
        for (i = 0; i < 8; i += 2)
            reversed[i / 2] = count++;
#pragma omp unroll partial(3)
        for (int k = 0; k < 4; k++)
            reversed[k] *= 10;
    }
    EXPECT(tiled[1][0], 2);
    EXPECT(tiled[0][2], 4);
    EXPECT(tiled[4][2], 14);
    EXPECT(swapped[1][0], 1);
    EXPECT(swapped[0][2], 4);
    EXPECT(reversed[0], 30);

#pragma omp target teams distribute parallel for collapse(2)
#pragma omp tile sizes(3, 2)
    for (int r = 0; r < 7; r++)
        for (int c = 0; c < 5; c++)
            shared[r][c] += r * 5 + c;
    for (i = 0; i < 35; i++)
        EXPECT(shared[i / 5][i % 5], i);

#pragma omp reverse
    for (i = 0; i < 3; i++)
        on_host[i] = step++;
    EXPECT(on_host[0], 2);
    return finish();
}
