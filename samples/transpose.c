/* Transposes a matrix. Each tile passes through shared memory, so that reads and writes both go
 * along rows. */
#include <stdio.h>

void transpose(int rows, int columns, const float in[rows][columns], float out[columns][rows])
{
#pragma tile sizes(64, 64)
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < columns; c++)
            out[c][r] = in[r][c];
}

int main(void)
{
    enum { ROWS = 100, COLUMNS = 131 };
    static float in[ROWS][COLUMNS], out[COLUMNS][ROWS];
    for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < COLUMNS; c++)
            in[r][c] = (float)(1000 * r + c);

    transpose(ROWS, COLUMNS, in, out);

    for (int r = 0; r < ROWS; r++) {
        for (int c = 0; c < COLUMNS; c++) {
            if (out[c][r] != in[r][c]) {
                printf("transpose: out[%d][%d] is %g, not %g\n", c, r, out[c][r], in[r][c]);
                return 1;
            }
        }
    }
    printf("transpose: %d x %d\nok\n", ROWS, COLUMNS);
    return 0;
}
