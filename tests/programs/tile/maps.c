/* Transposes and stencils, which go through shared memory. */
#define ROOM 12000
#include "compare.h"

static void nests(int rows, int columns, int shift)
{
    const float *in = a + shift;
    COMPARE(, for (int r = 0; r < rows; r++) for (int s = 0; s < columns; s++)
        c[s * rows + r] = in[r * columns + s] - b[s * rows + r];);
    COMPARE(, for (int y = 2; y < rows - 2; y++) for (int x = 2; x < columns - 2; x++) {
        float sum = 0;
        for (int dy = -2; dy <= 2; dy++)
            for (int dx = -2; dx <= 2; dx++)
                sum += b[(dy + 2) * 5 + dx + 2] * in[(y + dy) * columns + x + dx];
        c[y * columns + x] = sum;
    });
    COMPARE(sizes(8, 32), for (int y = 0; y < rows; y++) for (int x = 0; x < columns; x++) {
        float top = -9;
        for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++)
                if (y + dy >= 0 && y + dy < rows && x + dx >= 0 && x + dx < columns)
                    top = fmaxf(top, in[(y + dy) * columns + x + dx]);
        if (top > b[x])
            c[y * columns + x] = top;
    });
    COMPARE(sizes(256), for (int i = 3; i < rows * columns; i++) c[i] += in[i] * b[i - 1];);
}

int main(void)
{
    nests(1, 1, 0);
    nests(72, 140, 0);
    nests(67, 131, 3);
    return finish();
}
